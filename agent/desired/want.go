package desired

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// Want is what one node's server should carry, but for the node's number.
// It is empty for a node that is not Ready; Standing says whether to clear that one.
type Want struct {
	Node     Node
	Standing Standing

	state *State
	// shared are the names that take the node's number.
	shared []landb.Name
	// fixed are the entries that the node's annotations give outright, sorted.
	fixed     []landb.Entry
	templated bool
	skipped   []source.Skip
	turns     func() map[landb.Name]turn

	// The rest is set by Gate. Entries in unmoved wait, and do not follow the node's number.
	unmoved   []landb.Entry
	witnesses []Witness
	past      Past
}

// Want returns what the node's server should carry.
func (s *State) Want(node Node) Want {
	w := Want{Node: node, Standing: s.Standing(node), state: s, turns: sync.OnceValue(func() map[landb.Name]turn { return s.turns(node) })}
	if w.Standing != Ready {
		return w
	}
	if node.Ingress {
		for name, requests := range s.admitted {
			if slices.ContainsFunc(requests, func(r *source.Request) bool { return s.serves(node.Pool, r) }) {
				w.shared = append(w.shared, name)
			}
		}
		slices.Sort(w.shared)
		w.templated = s.policy.HostTemplate != Template{}
	}
	if node.Host != "" {
		name, why := w.ownHost()
		if w.add(node.Host, landb.Entry{Name: name, Suffix: landb.NoSuffix}, why) {
			w.templated = false
		}
	}
	for _, text := range node.Aliases {
		entry, why := parseAlias(text)
		if why == "" {
			why = w.conflict(entry.Name)
		}
		w.add(text, entry, why)
	}
	w.fixed = landb.Sorted(w.fixed)
	if w.setsTooLong() {
		w.skip(strings.Join(node.Sets, ","), reason.SetsTooLong)
	}
	if !node.Exclude.Valid() {
		w.skip(string(node.Exclude), reason.BadExclusion)
	}
	if node.badWithdraw != "" {
		w.skip(node.badWithdraw, reason.BadWithdrawal)
	}
	return w
}

func (w *Want) add(text string, entry landb.Entry, why reason.Reason) bool {
	if why != "" {
		w.skip(text, why)
		return false
	}
	w.fixed = append(w.fixed, entry)
	return true
}

func (w *Want) skip(value string, why reason.Reason) {
	w.skipped = append(w.skipped, source.Skip{Value: value, Object: w.Node.Object(), Reason: why})
}

// parseOwnHost reads HostAnnotation, where a name with no dot is in the domain.
func parseOwnHost(host string) (landb.Name, reason.Reason) {
	if !strings.Contains(host, ".") {
		host += landb.Domain
	}
	return source.ParseHost(host)
}

func (w Want) ownHost() (landb.Name, reason.Reason) {
	name, why := parseOwnHost(w.Node.Host)
	switch {
	case why != "":
		return name, why
	case !w.Node.Ingress:
		return name, reason.NotIngressNode
	case w.state.reserved[name] != w.Node.Name:
		return name, reason.NameTaken
	}
	return name, w.conflict(name)
}

// conflict returns why the node cannot have a name of its own. Off the ingress
// nodes it looks at the node alone, since the agent there sees nothing else.
func (w Want) conflict(name landb.Name) reason.Reason {
	switch {
	case name == w.Node.label(), w.Node.Ingress && w.state.nodeNames[name]:
		return reason.NodeName
	case w.Node.Ingress && len(w.state.admitted[name]) > 0:
		return reason.NameTaken
	}
	return ""
}

// Numbered reports whether the node takes a number: it is a Ready ingress node.
func (w Want) Numbered() bool { return w.Standing == Ready && w.Node.Ingress }

// TemplateHost returns the name that the template gives the node under a number,
// or "" if none applies, and the reason if that name cannot be published.
func (w Want) TemplateHost(number landb.Suffix) (landb.Name, reason.Reason) {
	if !w.templated || number == landb.NoSuffix {
		return "", ""
	}
	name := w.state.policy.HostTemplate.render(w.Node, number)
	if why := source.CheckName(string(name)); why != "" {
		return name, why
	}
	if holder, reserved := w.state.reserved[name]; reserved && holder != w.Node.Name {
		return name, reason.NameTaken
	}
	return name, w.conflict(name)
}

// Entries returns the server's aliases under a number, sorted.
func (w Want) Entries(number landb.Suffix) []landb.Entry {
	entries := make([]landb.Entry, 0, len(w.shared)+1)
	for _, name := range w.shared {
		entries = append(entries, landb.Entry{Name: name, Suffix: number})
	}
	if host, why := w.TemplateHost(number); host != "" && why == "" {
		entries = append(entries, landb.Entry{Name: host, Suffix: landb.NoSuffix})
	}
	return landb.Sorted(entries, w.fixed, w.unmoved)
}

// Declared returns the entries that the node's annotations give outright, sorted.
func (w Want) Declared() []landb.Entry { return w.fixed }

// Skipped returns what the node asks for under a number and does not get.
func (w Want) Skipped(number landb.Suffix) []source.Skip {
	if host, why := w.TemplateHost(number); why != "" {
		return append(slices.Clip(w.skipped), source.Skip{Value: host.Host(), Object: w.Node.Object(), Reason: why})
	}
	return w.skipped
}

func (w Want) setsTooLong() bool {
	return utf8.RuneCountInString(strings.Join(w.Node.Sets, ",")) > landb.MaxValue
}
