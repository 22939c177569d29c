package publish

import (
	"cmp"
	"hash/crc32"
	"slices"
	"time"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/landb"
)

// suspects is the parts of refused writes that are still to be tried, first to last.
type suspects []half

type half struct {
	names []landb.Name
	// first is set if the other half of the same write comes next.
	first bool
}

// keepOnly forgets the names that are no longer waiting to be added.
func (s *suspects) keepOnly(fresh []landb.Entry) {
	if len(*s) == 0 {
		return
	}
	waiting := setOf(namesOf(fresh))
	for i, h := range *s {
		(*s)[i].names = slices.DeleteFunc(slices.Clone(h.names), func(n landb.Name) bool { return !waiting[n] })
	}
	*s = slices.DeleteFunc(*s, func(h half) bool { return len(h.names) == 0 })
}

// next returns the names to try. Those under no suspicion go first, so that a
// healthy change does not wait for the halving to end.
func (s *suspects) next(fresh []landb.Entry) []landb.Name {
	var suspected []landb.Name
	for _, h := range *s {
		suspected = append(suspected, h.names...)
	}
	if innocent := except(fresh, suspected); len(innocent) > 0 {
		return namesOf(innocent)
	}
	return (*s)[0].names
}

func (s *suspects) startsWith(names []landb.Name) bool {
	return len(*s) > 0 && slices.Equal((*s)[0].names, names)
}

// split halves names that were refused together.
func (s *suspects) split(names []landb.Name) {
	if s.startsWith(names) {
		*s = (*s)[1:]
	}
	middle := len(names) / 2
	*s = append(suspects{{names[:middle], true}, {names[middle:], false}}, *s...)
}

// cleared notes names that were taken. After a first half, the fault must be in
// the second, which is split without being tried whole.
func (s *suspects) cleared(names []landb.Name) {
	if !s.startsWith(names) {
		return
	}
	first := (*s)[0].first
	*s = (*s)[1:]
	if first && len(*s) > 0 && len((*s)[0].names) > 1 {
		s.split((*s)[0].names)
	}
}

// aside is the names that were each refused alone. They are retried in turn, on one timer.
type aside struct {
	names []landb.Name
	timer backoff.Timer
}

func (a *aside) keepOnly(additions []landb.Entry) {
	if len(a.names) > 0 {
		waiting := setOf(namesOf(additions))
		a.names = slices.DeleteFunc(a.names, func(n landb.Name) bool { return !waiting[n] })
	}
}

// add puts a name first and restarts the timer, since a passing fault may have hit it.
func (a *aside) add(now time.Time, name landb.Name) {
	a.names = slices.Insert(a.names, 0, name)
	a.timer.Reset()
	a.timer.Fail(now, 0)
}

// rotate sends the first name to the back. On a server with no alias a refusal
// disturbs nothing, and cannot be told from an outage, so the delay is an outage's.
func (a *aside) rotate(now time.Time, emptyServer bool) {
	a.names = append(a.names[1:], a.names[0])
	a.timer.Longest = refusalTimer().Longest
	if emptyServer {
		a.timer.Longest = backoff.Outage().Longest
	}
	a.timer.Fail(now, 0)
}

func (a *aside) first() []landb.Name { return a.names[:min(len(a.names), 1)] }

func (a *aside) due() time.Time {
	if len(a.names) == 0 {
		return time.Time{}
	}
	return a.timer.Until()
}

// unprobed returns a name for an empty server to probe with, another each time.
// It goes by checksum, since names that are bad for one reason tend to sort together.
func (p *Publisher) unprobed(fresh []landb.Entry) []landb.Name {
	names := slices.DeleteFunc(namesOf(fresh), func(n landb.Name) bool { return p.probed[n] })
	if len(names) == 0 {
		p.probed, names = nil, namesOf(fresh)
	}
	return []landb.Name{slices.MinFunc(names, func(a, b landb.Name) int {
		return cmp.Compare(crc32.ChecksumIEEE([]byte(a)), crc32.ChecksumIEEE([]byte(b)))
	})}
}

func (p *Publisher) markProbed(names []landb.Name) {
	if p.probed == nil {
		p.probed = map[landb.Name]bool{}
	}
	for _, name := range names {
		p.probed[name] = true
	}
}
