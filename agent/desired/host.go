package desired

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"landb-alias-agent/agent/landb"
)

// maxName leaves room in one value for any suffix.
const maxName = landb.MaxValue - len(landb.SuffixMark+"999999999-")

// ParseHost returns the alias for a host, or why there is none. It ignores
// letter case and a final dot.
func ParseHost(host string) (landb.Name, Reason) {
	name, ours := strings.CutSuffix(normalize(host), landb.Domain)
	if !ours {
		return "", OtherDomain
	}
	return landb.Name(name), checkName(name)
}

func normalize(host string) string { return strings.TrimSuffix(strings.ToLower(unquote(host)), ".") }

func checkName(name string) Reason {
	switch {
	case strings.Contains(name, "*"):
		return Wildcard
	case strings.Contains(name, landb.SuffixMark):
		return ReservedSuffix
	case len(name) > maxName:
		return TooLong
	}
	for label := range strings.SplitSeq(name, ".") {
		if len(label) > validation.DNS1123LabelMaxLength {
			return TooLong
		}
		if len(validation.IsDNS1123Label(label)) > 0 {
			return InvalidName
		}
	}
	return ""
}

// parseAlias reads one item of AliasesAnnotation, where the domain is optional.
func parseAlias(text string) (landb.Entry, Reason) {
	entry := landb.ParseEntry(strings.TrimSuffix(normalize(text), landb.Domain))
	entry.Name = landb.Name(strings.TrimSuffix(string(entry.Name), landb.Domain))
	return entry, checkName(string(entry.Name))
}

const (
	nodeID   = "{nodeId}"
	nodeName = "{nodeName}"
)

var variable = regexp.MustCompile(`\{[^{}]*\}`)

// Template gives each ingress node a name of its own. The zero value gives none.
type Template struct {
	// name is in lower case but for its variables, and lacks the domain.
	name string
}

// ParseTemplate reads a host with {nodeId} or {nodeName} in it.
func ParseTemplate(text string) (Template, error) {
	if unquote(text) == "" {
		return Template{}, nil
	}
	for _, v := range variable.FindAllString(text, -1) {
		switch {
		case strings.EqualFold(v, "{nodePodName}"):
			return Template{}, fmt.Errorf("%s is not known here; use %s", v, nodeName)
		case !strings.EqualFold(v, nodeID) && !strings.EqualFold(v, nodeName):
			return Template{}, fmt.Errorf("unknown variable %q; use %s or %s", v, nodeID, nodeName)
		}
	}
	host := strings.NewReplacer("{nodeid}", nodeID, "{nodename}", nodeName).Replace(normalize(text))
	name, ours := strings.CutSuffix(host, landb.Domain)
	switch {
	case !variable.MatchString(host):
		return Template{}, fmt.Errorf("it has no variable, so every node would get the same host; add %s or %s", nodeID, nodeName)
	case name == nodeName:
		return Template{}, errors.New("it is the node's own name, which LANDB refuses as an alias")
	case !ours:
		return Template{}, errors.New(OtherDomain.Cause())
	}
	t := Template{name}
	if reason := checkName(string(t.render(Node{Name: "n"}, 0))); reason != "" {
		return Template{}, errors.New(reason.Cause())
	}
	return t, nil
}

// String returns the template as a user would write it.
func (t Template) String() string {
	if t.name == "" {
		return ""
	}
	return t.name + landb.Domain
}

func (t Template) render(node Node, number landb.Suffix) landb.Name {
	name := strings.ReplaceAll(t.name, nodeName, string(node.label()))
	return landb.Name(strings.ReplaceAll(name, nodeID, strconv.Itoa(int(number))))
}

// number returns the {nodeId} that gives the node this name, if there is one.
func (t Template) number(node Node, name landb.Name) (landb.Suffix, bool) {
	before, _, numbered := strings.Cut(t.name, nodeID)
	rest, found := strings.CutPrefix(string(name), string(Template{before}.render(node, 0)))
	for digits := 1; numbered && found && digits <= min(len(rest), 9); digits++ {
		if n, err := strconv.Atoi(rest[:digits]); err == nil && n >= 0 && t.render(node, landb.Suffix(n)) == name {
			return landb.Suffix(n), true
		}
	}
	return landb.NoSuffix, false
}
