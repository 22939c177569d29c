package source

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"
)

// retype writes a list in one of the ways that people do.
func retype(r *rand.Rand, items []string, spacesPart bool) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	items = append(slices.Clone(items), items[:r.IntN(len(items))]...)
	separators := []string{",", ", ", " , ", ";", "; ", "\n", "\r\n", "\r", ",\n", ",,", "\n\n", ",\u00a0", ",\t"}
	if spacesPart {
		separators = append(separators, " ", "\t", "\u00a0")
	}
	var text string
	switch r.IntN(4) {
	case 0:
		data, _ := json.MarshalIndent(items, "", pick("", "  ", "\t"))
		text = string(data)
	case 1:
		quote, dash, end := pick("", `"`, "'"), pick("- ", "  - ", "-  ", "-\t"), pick("\n", "\r\n", " ")
		for _, item := range items {
			text += dash + quote + item + quote + end
		}
	default:
		quotes := strings.Split(pick("|", "|", `"|"`, "'|'", "“|”"), "|")
		for i, item := range items {
			if text += quotes[0] + item + quotes[1]; i < len(items)-1 || r.IntN(2) == 0 {
				text += pick(separators...)
			}
		}
		text = strings.Replace(pick("|", "|", "[|]", "[ | ]", "{|}", `"|"`, "'[|]'"), "|", text, 1)
	}
	return pick("", "", " ", "\n", "\ufeff", "\u200b") + text + pick("", " ", "\r\n")
}

func TestAnyTypedFormReadsAsTheCleanList(t *testing.T) {
	words := []string{"shop.cern.ch", "two", "nats--load-2-", "Role=Ingress", "a/b", "*.cern.ch", "443", "x"}
	sets := []string{"WEB ONE", "WEB  TWO", "IT-CD web", "db", "OLD (2019)", "ROOM #2"}
	r := rand.New(rand.NewPCG(1, 2))
	some := func(items []string) []string {
		r.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		return items[:1+r.IntN(len(items))]
	}
	for range 3000 {
		want := some(words)
		if text := retype(r, want, true); !slices.Equal(List(text), want) {
			t.Fatalf("List(%q) = %q, want %q", text, List(text), want)
		}
		want = some(sets)
		if text := retype(r, want, false); !slices.Equal(Sets(text), want) {
			t.Fatalf("Sets(%q) = %q, want %q", text, Sets(text), want)
		}
	}
}

func TestWhatIsNoListSyntaxStaysInItsItem(t *testing.T) {
	for text, want := range map[string][]string{
		" , [] ,''\n-":             nil,
		`sh"op,-a,b#c`:             {`sh"op`, "-a", "b#c"},
		"a # the old shop, b\nc":   {"a", "# the old shop, b", "c"},
		"a,# the old shop":         {"a", "# the old shop"},
		"- a\n# - b.cern.ch\n- c ": {"a", "# - b.cern.ch", "c"},
	} {
		if got := List(text); !slices.Equal(got, want) {
			t.Errorf("List(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestWhatCannotBeASetIsToldFromOne(t *testing.T) {
	for text, want := range map[string]string{
		"IT - WEB\n # A, B":               "<IT - WEB> # A, B",
		"- WEB ONE # front, old\n- DB #":  "<WEB ONE> # front, old <DB> #",
		"ROOM #2, C# BUILDS, ANN'S HOSTS": "<ROOM #2> <C# BUILDS> <ANN'S HOSTS>",
		`"A" "B", 'C' 'D', “E” “F”`:       `A" "B C' 'D E” “F`,
		"WEB [PROD], A\tB":                "WEB [PROD A\tB",
	} {
		items := Sets(text)
		for i, item := range items {
			if IsSet(item) {
				items[i] = "<" + item + ">"
			}
		}
		if got := strings.Join(items, " "); got != want {
			t.Errorf("Sets(%q) gives %q, want %q", text, got, want)
		}
	}
}

func TestSwitch(t *testing.T) {
	for texts, want := range map[string][2]bool{
		`true|True|"YES"| on |1|t|yes` + "\r\n": {true, true},
		`false|'No'|OFF|0|f| |`:                 {false, true},
		"maybe|2|true,false|yess":               {false, false},
	} {
		for text := range strings.SplitSeq(texts, "|") {
			if on, valid := Switch(text); [2]bool{on, valid} != want {
				t.Errorf("Switch(%q) = %t, %t; want %v", text, on, valid, want)
			}
		}
	}
}

func FuzzList(f *testing.F) {
	for _, seed := range []string{"a, b;c", `["WEB ONE", "b"]`, "- a\r\n- b # c", "\ufeff'\xff'", "- - -a - #"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, items := range [][]string{List(text), Sets(text)} {
			for i, item := range items {
				if item == "" || item != Unquote(item) || strings.ContainsAny(item, "\r\n") || slices.Contains(items[:i], item) {
					t.Errorf("%q gives %q", text, items)
				}
			}
			kept := strings.Join(items, ",")
			if i := strings.IndexFunc(text, func(r rune) bool { return unicode.IsLetter(r) && !strings.ContainsRune(kept, r) }); i >= 0 {
				t.Errorf("%q gives %q, which loses the letter at %d", text, items, i)
			}
		}
		if items := List(text); !strings.Contains(text, "#") && !strings.Contains(text, "//") && !slices.Equal(List(strings.Join(items, ",")), items) {
			t.Errorf("%q gives %q, which does not read as itself", text, items)
		}
	})
}
