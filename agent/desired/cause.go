package desired

import (
	"cmp"
	"slices"
	"strings"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

const unaskedCause = "nothing in Kubernetes asks for it"

func (g *gate) misplacedCause() string {
	if g.Node.Ingress {
		return "node is not in the pool of its class"
	}
	return "node lost its ingress label"
}

func (g *gate) offIngressCause(name landb.Name) string {
	switch _, asked := g.last.askers[name]; {
	case g.Node.Exclude.Excludes():
		return "node is excluded"
	case g.numbered[name] && (asked || g.last.Claimed):
		return g.misplacedCause()
	}
	return unaskedCause
}

// causes says why names are no longer asked for. It indexes the state only once it is asked.
type causes struct {
	state  *State
	askers map[landb.Name]source.Object

	skips  map[landb.Name][]source.Skip
	exists map[source.Object]bool
}

// of returns the cause for a name, given its terms if it waits already. The result is
// due if the name's own object opts out: someone else's exclusion shortens no wait.
func (c *causes) of(name landb.Name, before Terms) Terms {
	c.index()
	t := Terms{Object: before.Object}
	asker, seen := c.askers[name]
	if seen {
		t.Object = asker.String()
	}
	skips := slices.DeleteFunc(slices.Clone(c.skips[name]), func(s source.Skip) bool { return t.Object != "" && s.Object.String() != t.Object })
	switch i := slices.IndexFunc(skips, func(s source.Skip) bool { return s.Reason != reason.Excluded }); {
	case i >= 0 && skips[i].Reason == reason.ClassNotAdmitted:
		t.Object, t.Cause = skips[i].Object.String(), skips[i].Object.String()+": class not admitted"
	case i >= 0:
		t.Object, t.Cause = skips[i].Object.String(), skips[i].Object.String()+": "+skips[i].Reason.Cause()
	case len(skips) > 0:
		t.Cause, t.Due = skips[0].Object.String()+" is excluded", true
	case !seen:
		t.Cause = cmp.Or(before.Cause, unaskedCause)
	case c.exists[asker]:
		t.Cause = t.Object + " no longer asks for it"
	case asker.Kind == source.ServiceKind: // one without the annotation is not cached
		t.Cause = t.Object + " was deleted or lost its annotation"
	default:
		t.Cause = t.Object + " was deleted"
	}
	return t
}

func (c *causes) index() {
	if c.exists != nil {
		return
	}
	c.skips, c.exists = map[landb.Name][]source.Skip{}, map[source.Object]bool{}
	for _, skip := range c.state.skipped {
		if name, ours := strings.CutSuffix(source.Normalize(skip.Value), landb.Domain); ours {
			c.skips[landb.Name(name)] = append(c.skips[landb.Name(name)], skip)
		}
	}
	for _, asker := range c.askers {
		c.exists[asker] = false
	}
	note := func(o source.Object) {
		if _, matters := c.exists[o]; matters {
			c.exists[o] = true
		}
	}
	for i := range c.state.in.Requests {
		note(c.state.in.Requests[i].Object)
	}
	for _, object := range c.state.in.Hostless {
		note(object)
	}
}

// Unasked reports whether no object is known to have asked for the names, as with those that were set by hand.
func (t Terms) Unasked() bool { return t.Cause == unaskedCause }
