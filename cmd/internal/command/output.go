package command

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode/utf16"

	"golang.org/x/term"

	"landb-alias-agent/agent/status"
)

var (
	unprintable = regexp.MustCompile(`[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]`)
	plainWord   = regexp.MustCompile(`^[\w./:,=@-]+$`)
	padding     = regexp.MustCompile(`(?m) +$`)
	addedLine   = regexp.MustCompile(`(?m)^  \+ .*`)
	removedLine = regexp.MustCompile(`(?m)^  - .*`)
)

// Printable spells out what a terminal would act on, in escapes that JSON also reads.
func Printable(text string) string {
	return unprintable.ReplaceAllStringFunc(strings.ToValidUTF8(text, "\uFFFD"), func(char string) (escape string) {
		for _, unit := range utf16.Encode([]rune(char)) {
			escape += fmt.Sprintf(`\u%04x`, unit)
		}
		return escape
	})
}

// quote makes one word for a POSIX shell.
func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// kubectl returns a line to paste, which reaches the cluster that the report is about.
func (s scope) kubectl(args ...string) string {
	args = append(s.kubectlFlags(), args...)
	for i := range args {
		args[i] = quote(args[i])
	}
	return "kubectl " + strings.Join(args, " ")
}

func (s scope) annotateLine(node, key, value string) string {
	return s.kubectl("annotate", "--overwrite", "node", node, key+"="+value)
}

func styled(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// print writes the report as JSON, or the page that draw makes of it.
func (o Options) print(report any, draw func(*page)) error {
	if o.JSON {
		data, err := json.MarshalIndent(report, "", "  ")
		if err != nil {
			return err
		}
		draw = func(p *page) { p.each("%s", strings.Split(string(data), "\n")) }
	}
	out := render(draw)
	if styled(os.Stdout) && os.Getenv("NO_COLOR") == "" {
		out = removedLine.ReplaceAllString(addedLine.ReplaceAllString(out, "\x1b[32m$0\x1b[0m"), "\x1b[31m$0\x1b[0m")
	}
	_, err := fmt.Print(out)
	return err
}

// render takes the padding off only at the end, since a row that is a cell short would break its table in two.
func render(draw func(*page)) string {
	var text strings.Builder
	p := &page{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	draw(p)
	_ = p.out.Flush() // into memory
	return padding.ReplaceAllString(text.String(), "")
}

// page aligns neighbouring rows. All output passes through row, and so through Printable.
type page struct{ out *tabwriter.Writer }

func (p *page) row(cells ...string) {
	for i := range cells {
		cells[i] = Printable(cells[i])
	}
	_, _ = fmt.Fprintln(p.out, strings.Join(cells, "\t"))
}

func (p *page) linef(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

// section starts a paragraph or a table.
func (p *page) section(cells ...string) {
	p.row()
	p.row(cells...)
}

func (p *page) each(format string, items []string) {
	for _, item := range items {
		p.linef(format, item)
	}
}

// table draws nothing if there are no items.
func table[T any](p *page, items []T, heading string, cells func(T) []string) {
	if len(items) > 0 {
		p.section(strings.Split(heading, "\t")...)
	}
	for _, item := range items {
		p.row(cells(item)...)
	}
}

func (p *page) heading(s scope) { p.row(s.firstLine()) }

// cell lists as many items as a table has room for.
func cell[T ~string](items []T) string { return status.Abridge(texts(items)) }

func texts[T ~string](items []T) []string {
	all := []string{}
	for _, item := range items {
		all = append(all, string(item))
	}
	return all
}

// list keeps null out of JSON.
func list[T any](items []T) []T { return append([]T{}, items...) }
