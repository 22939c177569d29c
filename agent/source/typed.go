package source

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	comment = regexp.MustCompile(`(^|\s)(#|//)|#\s`)
	// setComment spares names such as "ROOM #2" and "C# BUILDS".
	setComment = regexp.MustCompile(`^\s*#|\s#(\s|$)`)
	dash       = regexp.MustCompile(`(^|\s)-\s`)
	notASet    = regexp.MustCompile(`^#|[\pC"\[\]{}]|['’”]\s+['‘“]`)
)

// List reads a list as people type it: on one line or many, as JSON or as YAML. Items
// part at commas, semicolons and white space, and count once. Their order is kept.
func List(text string) []string { return split(text, comment, strings.Fields) }

// Sets is List for items that may have spaces inside.
func Sets(text string) []string {
	return split(text, setComment, func(part string) []string {
		if part = Unquote(part); dash.MatchString(part) && part[0] == '-' {
			return dash.Split(part, -1) // YAML may have folded the lines into one
		}
		return []string{part}
	})
}

// IsSet reports whether an item of Sets can be the name of one: it is no comment, and has no list syntax left in it.
func IsSet(item string) bool { return !notASet.MatchString(item) }

// split leaves a comment whole, so that it is reported and none of its words becomes an item.
func split(text string, comment *regexp.Regexp, words func(string) []string) []string {
	var items []string
	seen := map[string]bool{"": true, "-": true}
	add := func(word string) {
		if item := strings.TrimFunc(word, isWrapping); !seen[item] {
			seen[item], items = true, append(items, item)
		}
	}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		list := comment.Split(line, 2)[0]
		for part := range strings.SplitSeq(strings.ReplaceAll(list, ";", ","), ",") {
			for _, word := range words(part) {
				add(word)
			}
		}
		add(line[len(list):])
	}
	return items
}

// Switch reads true, yes, on or 1 and their opposites, in any case. An empty one is off.
func Switch(text string) (on, valid bool) {
	switch strings.ToLower(Unquote(text)) {
	case "true", "t", "yes", "on", "1":
		return true, true
	case "false", "f", "no", "off", "0", "":
		return false, true
	}
	return false, false
}

// Unquote takes the spaces and quotes from around a single value.
func Unquote(text string) string { return strings.TrimFunc(text, isPadding) }

// isPadding includes what is pasted unseen, such as a byte order mark.
func isPadding(r rune) bool {
	return unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Quotation_Mark)
}

func isWrapping(r rune) bool { return isPadding(r) || strings.ContainsRune("[]{}", r) }
