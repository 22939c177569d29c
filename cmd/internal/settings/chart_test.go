package settings

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"
)

// This file generates what the chart knows of the flags. `make manifests` runs it with -update.

const chartDir = "../../../manifests/chart/"

var update = flag.Bool("update", false, "rewrite the chart's generated files")

// grammar is the text that the chart takes for a flag, or for one item of a list.
// Its patterns mean the same to Go and to the JavaScript of editors.
type grammar struct {
	pattern string
	// except is what the pattern cannot rule out.
	except    string
	maxLength int
	// numbers is the least and the most that may stand without quotes. Without them a number is
	// text that YAML has misread: the schema lets it by, for the templates to say "put it in quotes".
	numbers []int
}

const (
	dnsLabel  = `[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?`
	subdomain = dnsLabel + `(\.` + dnsLabel + `)*`
	labelName = `[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?`
	labelKey  = `(` + subdomain + `/)?` + labelName
	hostName  = `([-\w.]+|\[[0-9a-fA-F:]+\])`
	aPort     = `([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])`
	timeSpan  = `([0-9]{1,7}(\.[0-9]+)?(ms|s|m)|[0-9]{1,5}(\.[0-9]+)?h)`
	hostAtom  = `([A-Za-z0-9]|\{node(Id|Name)\})`
	hostLabel = hostAtom + `((-|` + hostAtom + `){0,61}` + hostAtom + `)?`
)

// grammars go by a flag's name, or else by the word that stands for its value in --help.
var grammars = map[string]grammar{
	"annotations":    {pattern: labelKey},
	"classes":        {pattern: `[A-Za-z0-9][-\w./:]*`, except: `/[ \t]`},
	"cloud":          {pattern: `openstack`},
	"context":        {pattern: `.+`},
	"file":           {pattern: `.+`},
	"host":           {pattern: `(` + hostLabel + `\.)+cern\.ch\.?`, maxLength: 200, except: `^[^{]+$|--[Ll][Oo][Aa][Dd]-|^\{nodeName\}\.cern\.ch\.?$|(\.cern\.ch){2}`},
	"id":             {pattern: `[ -~]{1,255}`},
	"labels":         {pattern: labelKey + `(=(` + labelName + `)?)?`, except: `=[ \t]|^[\s,;]+$`},
	"level":          {pattern: `debug|info|error`},
	"namespace":      {pattern: dnsLabel},
	"namespace/name": {pattern: dnsLabel + `/` + subdomain, maxLength: 253},
	"number":         {pattern: `[0-9]{1,5}|100000`, numbers: []int{0, maxOffset}},
	"period":         {pattern: timeSpan + `{1,4}`, except: `^(0+(\.0[0-9]*)?[hms]+|0+\.[0-9]+ms)+$`, numbers: []int{}},
	"policy":         {pattern: `sorted|sticky`},
	"ports":          {pattern: aPort, numbers: []int{1, 65535}},
	"reasons":        {pattern: `cordon|exclude-label|deletion|network-unavailable`},
	"Services":       {pattern: dnsLabel + `/` + dnsLabel},
	"sets":           {pattern: `[ -+\--:<-~À-ɏ]+`, maxLength: 255, except: `["\[\]{}\t\f]|'\s+'|\s#(\s|[,;']|$)|(^|[,;\r\n'-])\s*#`},
	"time":           {pattern: `0|` + timeSpan + `{1,4}`, numbers: []int{0, 0}},

	"dns-server":           {pattern: hostName + `:` + aPort},
	"logging-format":       {pattern: `text|json`},
	"metrics-bind-address": {pattern: hostName + `?:` + aPort},
	"v":                    {pattern: `[0-9]{1,4}`, numbers: []int{0, 9999}},
	"vmodule":              {pattern: `[-\w*?]+=[0-9]{1,4}(,[-\w*?]+=[0-9]{1,4})*`},
}

// chartFlag is what the templates know of a flag.
type chartFlag struct {
	List    bool `json:"list,omitempty"`
	Switch  bool `json:"switch,omitempty"`
	Numeric bool `json:"numeric,omitempty"`
	// Empty is what a variable says for an empty list that has a default, since an empty variable is unset.
	Empty string `json:"empty,omitempty"`

	grammar grammar
	usage   string
}

// chartFlags leaves out the two that each pod has for itself.
func chartFlags(t *testing.T) map[string]chartFlag {
	t.Helper()
	all := map[string]chartFlag{}
	New().Flags.VisitAll(func(f *pflag.Flag) {
		if f.Name == "node-name" || f.Name == "node-address" {
			return
		}
		word, usage := pflag.UnquoteUsage(f)
		c := chartFlag{Switch: f.Value.Type() == "bool", usage: usage, grammar: grammar{pattern: `true|false`}}
		if g, known := grammars[f.Name]; known {
			c.grammar = g
		} else if g, known := grammars[word]; known {
			c.grammar = g
		} else if !c.Switch {
			t.Fatalf("--%s needs a line in grammars", f.Name)
		}
		c.Numeric = len(c.grammar.numbers) > 0
		if _, c.List = f.Value.(*list); c.List && f.DefValue != "" && f.Value.Set("") == nil {
			c.Empty = ","
			if strings.HasSuffix(usage, "or none") {
				c.Empty = "none"
			}
		}
		all[f.Name] = c
	})
	return all
}

// pattern matches the setting as one string, which may be empty.
func (c chartFlag) pattern() string {
	if item := `(` + c.grammar.pattern + `)`; c.List {
		return `^[\s,;]*(` + item + `([\s,;]+` + item + `)*[\s,;]*)?$`
	}
	return `^(` + c.grammar.pattern + `)?$`
}

type schema = map[string]any

func (g grammar) schema(pattern string, types ...string) schema {
	s := schema{"pattern": pattern}
	if g.except != "" {
		s["not"] = schema{"type": "string", "pattern": g.except}
	}
	if g.maxLength > 0 {
		s["maxLength"] = g.maxLength
	}
	if len(g.numbers) > 0 {
		types, s["minimum"], s["maximum"] = append(types, "integer"), g.numbers[0], g.numbers[1]
	} else if g.numbers == nil && regexp.MustCompile(pattern).MatchString("42") {
		types = append(types, "number")
	}
	s["type"] = types
	return s
}

func (c chartFlag) schema(name string) schema {
	s := c.grammar.schema(c.pattern(), "string", "null")
	if c.Switch {
		s = schema{"enum": []any{true, false, "true", "false", "", nil}}
	} else if c.List {
		s = c.grammar.schema(c.pattern(), "array", "string", "null")
		s["items"] = c.grammar.schema(`^(`+c.grammar.pattern+`)$`, "string")
		if New().Flags.Set(name, "") != nil {
			s["minItems"] = 1
		}
	}
	if c.Empty == "none" {
		s = schema{"if": schema{"enum": []any{"none", []string{"none"}}}, "else": s}
	}
	s["description"] = c.usage
	return s
}

func camelCase(name string) string {
	return regexp.MustCompile(`-.`).ReplaceAllStringFunc(name, func(s string) string { return strings.ToUpper(s[1:]) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestGeneratedFileIsCurrent(t *testing.T) {
	flags := chartFlags(t)
	var properties []string
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		properties = append(properties, fmt.Sprintf("        %q: %s", camelCase(name), must(json.Marshal(flags[name].schema(name)))))
	}
	const begin, end = "`make manifests`. Do not edit.\",\n      \"properties\": {\n", "\n      }\n"
	before, rest, _ := strings.Cut(string(must(os.ReadFile(chartDir+"values.schema.json"))), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		t.Fatal("values.schema.json has lost the place of the settings")
	}
	for file, want := range map[string]string{
		"values.schema.json": before + begin + strings.Join(properties, ",\n") + end + after,
		"files/flags.yaml":   "# Generated from the flags by `make manifests`. Do not edit.\n" + string(must(yaml.Marshal(flags))),
	} {
		if *update {
			if err := os.WriteFile(chartDir+file, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if string(must(os.ReadFile(chartDir+file))) != want {
			t.Errorf("manifests/chart/%s differs from the flags: run `make manifests`", file)
		}
	}
}

func TestValuesListEveryFlag(t *testing.T) {
	var values struct{ Settings map[string]*string }
	if err := yaml.Unmarshal(must(os.ReadFile(chartDir+"values.yaml")), &values); err != nil {
		t.Fatal(err)
	}
	for name := range chartFlags(t) {
		if _, listed := values.Settings[camelCase(name)]; !listed {
			t.Errorf("values.yaml lacks settings.%s", camelCase(name))
		}
	}
}

// sample writes a text that re matches. It favours the ends of each range, where the faults are.
func sample(r *rand.Rand, re *syntax.Regexp, out *strings.Builder) {
	times, parts := 1, re.Sub
	switch re.Op {
	case syntax.OpLiteral:
		out.WriteString(string(re.Rune))
	case syntax.OpAnyCharNotNL:
		out.WriteRune(' ' + r.Int32N(95))
	case syntax.OpCharClass:
		i := r.IntN(len(re.Rune)/2) * 2
		low, high := re.Rune[i], re.Rune[i+1]
		out.WriteRune([]rune{low, high, low + r.Int32N(high-low+1)}[r.IntN(3)])
	case syntax.OpAlternate:
		parts = re.Sub[r.IntN(len(re.Sub)):][:1]
	case syntax.OpQuest:
		times = r.IntN(2)
	case syntax.OpStar:
		times = r.IntN(3)
	case syntax.OpPlus:
		times = 1 + r.IntN(3)
	case syntax.OpRepeat:
		times = []int{re.Min, re.Min + 1, re.Max}[r.IntN(3)]
		times = min(times, re.Max)
	default:
	}
	for range times {
		for _, part := range parts {
			sample(r, part, out)
		}
	}
}

func TestTheAgentTakesWhateverTheSchemaLetsThrough(t *testing.T) {
	for name, c := range chartFlags(t) {
		r, tried := rand.New(rand.NewPCG(1, 2)), 0
		tree, except := must(syntax.Parse(c.pattern(), syntax.Perl)), regexp.MustCompile(c.grammar.except)
		for range 1000 {
			var out strings.Builder
			sample(r, tree, &out)
			text := out.String()
			if c.grammar.except != "" && except.MatchString(text) || c.grammar.maxLength > 0 && len([]rune(text)) > c.grammar.maxLength {
				continue
			}
			tried++
			if _, err := parse(nil, Variable(name)+"="+text); err != nil {
				t.Errorf("the schema takes %q: %v", text, err)
				break
			}
		}
		if tried == 0 {
			t.Errorf("the schema takes no value for --%s", name)
		}
	}
}
