package command

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode/utf16"

	"golang.org/x/term"
)

var (
	unprintable = regexp.MustCompile(`[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]`)
	plainWord   = regexp.MustCompile(`^[\w./:,=@-]+$`)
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
	var text strings.Builder
	p := &page{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	if o.JSON {
		data, err := json.MarshalIndent(report, "", "  ")
		if err != nil {
			return err
		}
		for line := range strings.SplitSeq(string(data), "\n") {
			p.row(line)
		}
	} else {
		draw(p)
	}
	_ = p.out.Flush() // into memory
	out := text.String()
	if styled(os.Stdout) && os.Getenv("NO_COLOR") == "" {
		out = removedLine.ReplaceAllString(addedLine.ReplaceAllString(out, "\x1b[32m$0\x1b[0m"), "\x1b[31m$0\x1b[0m")
	}
	_, err := fmt.Print(out)
	return err
}

// page aligns neighbouring rows. All output passes through row, and so through Printable.
type page struct{ out *tabwriter.Writer }

func (p *page) row(cells ...string) {
	for i := range cells {
		cells[i] = Printable(cells[i])
	}
	_, _ = fmt.Fprintln(p.out, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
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
func cell[T ~string](items []T) string {
	const shown = 6
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", cell(items[:shown]), len(items)-shown)
	}
	return cmp.Or(strings.Join(texts(items), ","), "-")
}

func texts[T ~string](items []T) []string {
	all := []string{}
	for _, item := range items {
		all = append(all, string(item))
	}
	return all
}

// list keeps null out of JSON.
func list[T any](items []T) []T { return append([]T{}, items...) }
