// Package manual_test holds the README and docs/ to the code and to each other.
package manual_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"landb-alias-agent/agent/reason"
)

const maxWords = 16000

var (
	repository = os.DirFS("../..")

	codeBlock = regexp.MustCompile("(?s)```.*?```")
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	link      = regexp.MustCompile(`\]\(([^)]*)\)`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func pages(t *testing.T) []string {
	t.Helper()
	docs, err := fs.Glob(repository, "docs/*.md")
	if err != nil || len(docs) == 0 {
		t.Fatalf("found no page in docs/: %v", err)
	}
	return append(docs, "README.md")
}

// captures returns the first group of each match outside the text's code blocks.
func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		found = append(found, match[1])
	}
	return found
}

// exists reports whether there is such a file and, after a #, such a heading as GitHub and GitLab name it.
func exists(t *testing.T, target string) bool {
	t.Helper()
	file, anchor, _ := strings.Cut(target, "#")
	if _, err := fs.Stat(repository, file); err != nil {
		return false
	}
	return anchor == "" || slices.ContainsFunc(captures(heading, read(t, file)), func(title string) bool {
		return strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(title), ""), " ", "-") == anchor
	})
}

func TestTheManualIsShort(t *testing.T) {
	words := 0
	for _, page := range pages(t) {
		words += len(strings.Fields(read(t, page)))
	}
	if words > maxWords {
		t.Errorf("README.md and docs/ have %d words, want at most %d", words, maxWords)
	}
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, page := range pages(t) {
		for _, target := range captures(link, read(t, page)) {
			if strings.HasPrefix(target, "#") {
				target = path.Base(page) + target
			}
			if !strings.Contains(target, "://") && !exists(t, path.Join(path.Dir(page), target)) {
				t.Errorf("%s links to %s, which does not exist", page, target)
			}
		}
	}
}

func TestTheREADMELinksEveryPage(t *testing.T) {
	links := captures(link, read(t, "README.md"))
	for _, page := range pages(t) {
		if page != "README.md" && !slices.Contains(links, page) {
			t.Errorf("README.md does not link %s", page)
		}
	}
}

func TestCodeAndManifestsNameOnlyPagesThatExist(t *testing.T) {
	mention := regexp.MustCompile(`\bdocs/[a-z]+\.md(#[a-z-]+)?`)
	for _, top := range []string{"agent", "cmd", "leader", "manifests", "test", "Makefile"} {
		err := fs.WalkDir(repository, top, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			for _, target := range mention.FindAllString(read(t, file), -1) {
				if !exists(t, target) {
					t.Errorf("%s names %s, which does not exist", file, target)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheTableOfStatesIsTheCodes(t *testing.T) {
	firstCell, code := regexp.MustCompile(`(?m)^\|([^|]*)\|`), regexp.MustCompile("`([^`]+)`")
	rowOf := map[string]string{}
	for _, cell := range captures(firstCell, read(t, "docs/states.md")) {
		for _, state := range captures(code, cell) {
			if rowOf[state] != "" {
				t.Errorf("docs/states.md has %s twice", state)
			}
			rowOf[state] = cell
		}
	}
	known := map[string]bool{}
	for _, r := range reason.All() {
		known[string(r)], known[r.Word()] = true, true
		if row := rowOf[string(r)]; row == "" || row != rowOf[r.Word()] {
			t.Errorf("docs/states.md must have the reason %s, in the row of the state %s", r, r.Word())
		}
	}
	for state := range rowOf {
		if !known[state] {
			t.Errorf("docs/states.md has %s, which the code does not", state)
		}
	}
}
