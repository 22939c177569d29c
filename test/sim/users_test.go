package sim

import (
	"maps"
	"slices"
	"sort"
	"sync"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

const dnsLag = 15 * time.Minute

var sites = []string{"docs", "login", "shop", "wiki"}

// users ask for every site at a steady rate. They keep a timeline of all that bears on their
// requests, so one run can be costed behind any DNS, and no gap is too short to be seen.
type users struct {
	cloud *standin.Cloud

	mu sync.Mutex
	// answering has the nodes whose ingress controller answers, whatever Kubernetes thinks.
	answering, installed map[string]bool
	// firewall, unless empty, is the set without which a server cannot be reached.
	firewall string
	began    time.Time
	past     timeline
}

// moment is how things stand from one time on.
type moment struct {
	at time.Duration
	// landb has each site's nodes.
	landb map[string][]string
	// reachable has the nodes that answer through the firewall, and servable the sites that some node has an answer for.
	reachable, servable map[string]bool
}

// timeline is in order of time. Its first moment has held for long, and its last is the end.
type timeline []moment

func newUsers(cloud *standin.Cloud) *users {
	u := &users{cloud: cloud, answering: map[string]bool{}, installed: map[string]bool{}}
	cloud.Observe(func(standin.Write) { u.note(func() {}) })
	return u
}

// note makes a change, and adds a moment.
func (u *users) note(change func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change()
	m := moment{at: time.Since(u.began), landb: map[string][]string{}, reachable: map[string]bool{}}
	for _, site := range sites {
		for _, s := range u.cloud.Resolve(site) {
			m.landb[site] = append(m.landb[site], s.Name)
		}
	}
	for _, s := range u.cloud.Servers() {
		m.reachable[s.Name] = u.answering[s.Name] && (u.firewall == "" || slices.Contains(split(s.Metadata()[setKey]), u.firewall))
	}
	if slices.Contains(slices.Collect(maps.Values(u.answering)), true) {
		m.servable = maps.Clone(u.installed)
	}
	u.past = append(u.past, m)
}

// arrive begins the timeline anew.
func (u *users) arrive() {
	u.note(func() { u.began, u.past = time.Now(), nil })
	time.Sleep(time.Second)
}

// arriveFromOutside does so behind a firewall that a set opens.
func (u *users) arriveFromOutside(set string) {
	u.note(func() { u.firewall = set })
	u.arrive()
}

func (u *users) leave() (past timeline) {
	u.note(func() {})
	u.note(func() { past = u.past })
	return past
}

func (tl timeline) at(t time.Duration) moment {
	return tl[max(sort.Search(len(tl), func(i int) bool { return tl[i].at > t })-1, 0)]
}

// failure is the share of a site's requests that fail. Each takes any of the addresses that DNS gives.
func (m moment) failure(site string, addresses []string) float64 {
	switch {
	case !m.servable[site]:
		return 0
	case len(addresses) == 0:
		return 1
	}
	dead := 0
	for _, name := range addresses {
		if !m.reachable[name] {
			dead++
		}
	}
	return float64(dead) / float64(len(addresses))
}

// cost returns the minutes of failed traffic of the site that is hit hardest, if DNS follows the given timeline.
func (tl timeline) cost(dns timeline) (worst float64) {
	var times []time.Duration
	for _, m := range slices.Concat(tl, dns) {
		times = append(times, min(max(m.at, 0), tl[len(tl)-1].at))
	}
	slices.Sort(times)
	times = slices.Compact(times)
	minutes := map[string]float64{}
	for i, t := range times[:len(times)-1] {
		now, shown := tl.at(t), dns.at(t)
		for _, site := range sites {
			minutes[site] += now.failure(site, shown.landb[site]) * (times[i+1] - t).Minutes()
			worst = max(worst, minutes[site])
		}
	}
	return worst
}

// costLate is behind a DNS that gives what LANDB had a whole lag ago.
func (tl timeline) costLate() float64 {
	dns := slices.Clone(tl)
	for i := range dns {
		dns[i].at += dnsLag
	}
	return tl.cost(dns)
}

// costInBatches is behind a DNS that copies LANDB once a lag, in the phase that costs most. Between
// two moments the cost is linear in the phase, so it is enough to try those at and just before each.
func (tl timeline) costInBatches() (worst float64) {
	for _, m := range tl {
		for _, phase := range []time.Duration{m.at, m.at - 1} {
			var dns timeline
			for t := phase%dnsLag - dnsLag; t < tl[len(tl)-1].at; t += dnsLag {
				dns = append(dns, moment{at: t, landb: tl.at(t).landb})
			}
			worst = max(worst, tl.cost(dns))
		}
	}
	return worst
}

func TestABatchCanMakeAShortGapLastAWholeCycle(t *testing.T) {
	served := moment{landb: map[string][]string{"shop": {"n0"}}, reachable: map[string]bool{"n0": true}, servable: map[string]bool{"shop": true}}
	past := timeline{served, served, served, served}
	past[1].at, past[1].landb = time.Minute, nil
	past[2].at, past[3].at = time.Minute+time.Millisecond, time.Hour
	if late, batched := past.costLate(), past.costInBatches(); late != time.Millisecond.Minutes() || batched < 14.999 || batched > 15.001 {
		t.Errorf("a gap of 1 ms costs %g minutes, and %g in batches", late, batched)
	}
}
