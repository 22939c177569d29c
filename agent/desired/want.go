package desired

import (
	"cmp"
	"slices"
	"strings"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// Want is what one Node asks for by itself, Ready or not: its host, its pinned names and its sets.
type Want struct {
	Node Node

	state *State
	// fixed are the entries that the node's annotations give outright, sorted.
	fixed     []landb.Entry
	templated bool
	skipped   []source.Skip
}

// Want returns what the node asks for. It may be a later reading than the state's own.
func (s *State) Want(node Node) Want {
	w := Want{Node: node, state: s, skipped: slices.Clip(node.unread), templated: node.Ingress && s.policy.HostTemplate != Template{}}
	if node.Host != "" {
		name, why := w.ownHost()
		if w.add(node.Host, landb.Entry{Name: name, Suffix: landb.NoSuffix}, why) {
			w.templated = false
		}
	}
	for _, text := range node.Aliases {
		entry, why := source.ParseAlias(text)
		w.add(text, entry, cmp.Or(why, w.conflict(entry.Name)))
	}
	w.fixed = landb.Sorted(w.fixed)
	return w
}

func (w *Want) add(text string, entry landb.Entry, why reason.Reason) bool {
	if why != "" {
		w.skipped = append(w.skipped, source.Skip{Value: text, Object: w.Node.Object(), Reason: why})
		return false
	}
	w.fixed = append(w.fixed, entry)
	return true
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
	if !w.Node.Ingress {
		return name, cmp.Or(why, reason.NotIngressNode)
	}
	return name, cmp.Or(why, w.hostConflict(name))
}

// hostConflict is conflict for a host, which only one node can have.
func (w Want) hostConflict(name landb.Name) reason.Reason {
	if holder, reserved := w.state.reserved[name]; reserved && holder != w.Node.Name {
		return reason.NameTaken
	}
	return w.conflict(name)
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
func (w Want) Numbered() bool { return w.Node.Ready && w.Node.Ingress }

// TemplateHost returns the name that the template gives the node under a number,
// or "" if none applies, and the reason if that name cannot be published.
func (w Want) TemplateHost(number landb.Suffix) (landb.Name, reason.Reason) {
	if !w.templated || number == landb.NoSuffix {
		return "", ""
	}
	name := w.state.policy.HostTemplate.render(w.Node, number)
	return name, cmp.Or(source.CheckName(string(name)), w.hostConflict(name))
}

// HostNumber returns the {nodeId} under which the template gives the node this name, if there is one.
func (w Want) HostNumber(name landb.Name) (landb.Suffix, bool) {
	return w.state.policy.HostTemplate.number(w.Node, name)
}

// IsOwn reports whether the name is the node's host, under whichever number, or pinned to it.
func (w Want) IsOwn(name landb.Name) bool {
	number, _ := w.HostNumber(name)
	host, why := w.TemplateHost(max(number, 0))
	return host == name && why == "" || slices.ContainsFunc(w.fixed, func(e landb.Entry) bool { return e.Name == name })
}

// FitsTemplate reports whether the template would give the node this name, were it an ingress node.
func (w Want) FitsTemplate(name landb.Name) bool {
	number, _ := w.HostNumber(name)
	return w.state.policy.HostTemplate.render(w.Node, max(number, 0)) == name
}

// NamesInDoubt reports whether the node's host or an item of its pinned names cannot be read.
func (w Want) NamesInDoubt() bool {
	_, why := parseOwnHost(w.Node.Host)
	return w.Node.Host != "" && why != "" || slices.ContainsFunc(w.Node.Aliases, func(text string) bool {
		_, why := source.ParseAlias(text)
		return why != ""
	})
}

// PoolInDoubt reports whether an item of the node's pool cannot be read.
func (w Want) PoolInDoubt() bool { return w.Node.hasUnread(reason.BadClass) }

// SetsInDoubt reports whether an item of the node's sets cannot be read.
func (w Want) SetsInDoubt() bool { return w.Node.hasUnread(reason.BadSet) }

// Declared returns the entries that the node's annotations give outright, sorted.
func (w Want) Declared() []landb.Entry { return w.fixed }

// Skipped returns what the node asks for under a number and does not get.
func (w Want) Skipped(number landb.Suffix) []source.Skip {
	if host, why := w.TemplateHost(number); why != "" {
		return append(slices.Clip(w.skipped), source.Skip{Value: host.Host(), Object: w.Node.Object(), Reason: why})
	}
	return w.skipped
}
