package desired

import (
	"slices"
	"strings"

	"landb-alias-agent/agent/landb"
)

const (
	ownNameCause = "node no longer has that host or pinned name"
	unaskedCause = "nothing in Kubernetes asks for it"
)

func (g *gate) misplacedCause() string {
	if g.Node.Ingress {
		return "node is not in the pool of its class"
	}
	return "node lost its ingress label"
}

func (g *gate) offIngressCause(name landb.Name) string {
	switch _, asked := g.last.askers[name]; {
	case g.Node.Exclude.excludes():
		return "node is excluded"
	case g.numbered[name] && (asked || g.last.Claimed):
		return g.misplacedCause()
	}
	return unaskedCause
}

// causes says why names are no longer asked for. It indexes the state only once it is asked.
type causes struct {
	state  *State
	askers map[landb.Name]Object

	skips  map[landb.Name][]Skip
	exists map[Object]bool
}

// of returns the cause for a name, which is the known one if it waits already, and
// whether its own object opts out. Someone else's excluded object shortens no wait.
func (c *causes) of(name landb.Name, known string) (cause string, excluded bool) {
	c.index()
	asker, asked := c.askers[name]
	skips := slices.DeleteFunc(slices.Clone(c.skips[name]), func(s Skip) bool { return asked && s.Object.String() != asker.String() })
	if i := slices.IndexFunc(skips, func(s Skip) bool { return s.Reason == Excluded }); i >= 0 && (asked || known == "") {
		return skips[i].Object.String() + " is excluded", true
	}
	switch {
	case !asked && known != "":
		cause = known
	case len(skips) > 0 && skips[0].Reason == ClassNotAdmitted:
		cause = skips[0].Object.String() + ": class not admitted"
	case len(skips) > 0:
		cause = skips[0].Object.String() + ": " + skips[0].Reason.Cause()
	case !asked:
		cause = unaskedCause
	case c.exists[asker]:
		cause = asker.String() + " no longer asks for it"
	case asker.Kind == serviceKind: // one without the annotation is not cached
		cause = asker.String() + " was deleted or lost its annotation"
	default:
		cause = asker.String() + " was deleted"
	}
	return cause, false
}

func (c *causes) index() {
	if c.exists != nil {
		return
	}
	c.skips, c.exists = map[landb.Name][]Skip{}, map[Object]bool{}
	for _, skip := range c.state.skipped {
		if name, ours := strings.CutSuffix(normalize(skip.Value), landb.Domain); ours {
			c.skips[landb.Name(name)] = append(c.skips[landb.Name(name)], skip)
		}
	}
	for _, asker := range c.askers {
		c.exists[asker] = false
	}
	note := func(o Object) {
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
