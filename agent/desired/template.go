package desired

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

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
	if source.Unquote(text) == "" {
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
	host := strings.NewReplacer("{nodeid}", nodeID, "{nodename}", nodeName).Replace(source.Normalize(text))
	name, ours := strings.CutSuffix(host, landb.Domain)
	switch {
	case !variable.MatchString(host):
		return Template{}, fmt.Errorf("it has no variable, so every node would get the same host; add %s or %s", nodeID, nodeName)
	case name == nodeName:
		return Template{}, errors.New("it is the node's own name, which LANDB refuses as an alias")
	case !ours:
		return Template{}, errors.New(reason.OtherDomain.Cause())
	}
	t := Template{name}
	if why := source.CheckName(string(t.render(Node{Name: "n"}, 0))); why != "" {
		return Template{}, errors.New(why.Cause())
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
