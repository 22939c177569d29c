package desired

import (
	"slices"
	"strings"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// NobodyAsks is the cause for a name that no object is known to have asked for.
const NobodyAsks = "nothing in Kubernetes asks for it"

// index is made only once somebody asks why a name goes.
type index struct {
	skips   map[landb.Name][]source.Skip
	objects map[string]*source.Object
}

func (s *State) newIndex() index {
	x := index{map[landb.Name][]source.Skip{}, map[string]*source.Object{}}
	for _, skip := range s.skipped {
		if name, ours := strings.CutSuffix(source.Normalize(skip.Value), landb.Domain); ours {
			x.skips[landb.Name(name)] = append(x.skips[landb.Name(name)], skip)
		}
	}
	for _, r := range s.in.Requests {
		x.objects[r.Object.String()] = &r.Object
	}
	for _, hostless := range s.in.Hostless {
		x.objects[hostless.Object.String()] = &hostless.Object
	}
	return x
}

// Object finds a source of names by its String.
func (s *State) Object(text string) (source.Object, bool) {
	if object := s.index().objects[text]; object != nil {
		return *object, true
	}
	return source.Object{}, false
}

// Dropped is why no admitted object asks for a name.
type Dropped struct {
	// Object is the one that last did, or "".
	Object, Cause string
	// Excluded is set if that object opts out. Someone else's exclusion does not count.
	Excluded bool
}

// WhyDropped takes the object that last asked for the name, or "" if that is not known.
func (s *State) WhyDropped(name landb.Name, object string) Dropped {
	skips := slices.DeleteFunc(slices.Clone(s.index().skips[name]), func(s source.Skip) bool { return object != "" && s.Object.String() != object })
	_, exists := s.Object(object)
	switch i := slices.IndexFunc(skips, func(s source.Skip) bool { return s.Reason != reason.Excluded }); {
	case i >= 0 && skips[i].Reason == reason.ClassNotAdmitted:
		return Dropped{Object: skips[i].Object.String(), Cause: skips[i].Object.String() + ": class not admitted"}
	case i >= 0:
		return Dropped{Object: skips[i].Object.String(), Cause: skips[i].Object.String() + ": " + skips[i].Reason.Cause()}
	case len(skips) > 0:
		return Dropped{Object: object, Cause: skips[0].Object.String() + " is excluded", Excluded: true}
	case object == "":
		return Dropped{Cause: NobodyAsks}
	case exists:
		return Dropped{Object: object, Cause: object + " no longer asks for it"}
	}
	return Dropped{Object: object, Cause: object + " was deleted"}
}
