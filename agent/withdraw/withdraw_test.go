package withdraw

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

const lag = 15 * time.Minute

// The three clocks are days apart.
var (
	now      = time.Unix(1e9, 0)
	apiNow   = now.Add(48 * time.Hour)
	agentNow = now.Add(-48 * time.Hour)
)

var shop = []landb.Name{"shop"}

type machine struct {
	desired.Node
	leases []claim.Lease
}

// edge is a Ready ingress node, whose agent stored a report ten seconds ago.
func edge(name string, r placement.Report) machine {
	return machine{desired.Node{Name: name, Ready: true, Ingress: true}, []claim.Lease{{
		Holder: claim.Holder{Node: name}, Report: claim.Report{Placement: &r},
		Reported: agentNow.Add(-10 * time.Second), Written: apiNow.Add(-10 * time.Second),
	}}}
}

// leaving is the node old, whose agent has seen its annotation.
func leaving(r placement.Report) machine {
	r.Withdrawal = desired.Annotated.Name
	return edge("old", r).with(annotated)
}

func (m machine) with(edits ...func(*machine)) machine {
	for _, edit := range edits {
		edit(&m)
	}
	return m
}

func annotated(m *machine)  { m.Withdrawals = []*desired.Withdrawal{desired.Annotated} }
func notReady(m *machine)   { m.Ready = false }
func unlabelled(m *machine) { m.Ingress, m.Withdrawals = false, nil }
func noClaim(m *machine)    { m.leases[0].Number = landb.NoSuffix }
func noLease(m *machine)    { m.leases = nil }
func pinged(m *machine)     { m.leases[0].Pinged = true }

func always(m *machine) { m.WithdrawAlways = true }

// avoided gives a node the label by which it wants no traffic.
func avoided(m *machine) { m.Withdrawals = []*desired.Withdrawal{{Question: desired.WantsTraffic}} }

func inPool(classes ...source.Class) func(*machine) {
	return func(m *machine) { m.Pool = classes }
}

func letGo(ago time.Duration) placement.Report {
	return placement.Report{LastShared: agentNow.Add(-ago)}
}

func has(fate placement.Fate, why reason.Reason, names ...landb.Name) placement.Report {
	return placement.Report{Removals: []placement.Removal{{Decision: placement.Decision{Fate: fate, Reason: why}, Names: names}}}
}

// site has an Ingress that asks for shop, and two Services: nats has a pod on the node old, and idle has none.
func site(machines ...machine) Facts {
	f := Facts{Policy: desired.Policy{DNSLag: lag}, Now: now, APINow: apiNow}
	f.Add(&source.Source{Hosts: []string{"shop.cern.ch"}, Object: source.Object{Kind: "Ingress", Name: "shop"}})
	for _, name := range []string{"nats", "idle"} {
		f.Add(&source.Source{Hosts: []string{name + ".cern.ch"}, Object: source.Object{Kind: source.ServiceKind, Name: name}, NeedsEndpoint: true})
	}
	f.Endpoints = map[types.NamespacedName][]string{{Name: "nats"}: {"old"}}
	for _, m := range machines {
		f.Nodes, f.Leases = append(f.Nodes, m.Node), append(f.Leases, m.leases...)
	}
	return f
}

func TestHowLongToWait(t *testing.T) {
	const none = -time.Hour
	for name, c := range map[string]struct {
		old  machine
		wait time.Duration
	}{
		"let go a minute ago":            {leaving(letGo(time.Minute)), 14*time.Minute + time.Second},
		"let go longer ago than the lag": {leaving(letGo(20 * time.Minute)), -5*time.Minute + time.Second},
		"lost its label a minute ago":    {edge("old", letGo(time.Minute)).with(unlabelled, noClaim), 14*time.Minute + time.Second},
		"withdrawn by the leader":        {edge("old", letGo(time.Minute)).with(annotated, pinged), 14*time.Minute + time.Second},
		"nothing says when":              {leaving(placement.Report{}), lag},
		"NotReady and cleared":           {leaving(placement.Report{}).with(notReady, noLease), lag},
		"an unwanted name waits":         {leaving(has(placement.Wait, reason.Delayed, "gone")), lag},
		"a worker":                       {leaving(placement.Report{}).with(unlabelled, noLease), none},
		"a worker with a pin":            {edge("old", placement.Report{Own: shop}).with(unlabelled, noClaim), none},
	} {
		want := now.Add(c.wait)
		if c.wait == none {
			want = time.Time{}
		}
		if _, p := (Withdrawal{Nodes: []string{"old"}}).Observe(site(c.old)); p.Obstacle != "" || !p.Until.Equal(want) {
			t.Errorf("%s: got %q until %v, want none until %v", name, p.Obstacle, p.Until, want)
		}
	}
}

func TestWhatHoldsANodeUp(t *testing.T) {
	carrying := placement.Report{Shared: shop}
	for name, c := range map[string]struct {
		old  machine
		want string
	}{
		"no claim":              {leaving(carrying).with(noLease), "holds no claim"},
		"no report":             {leaving(carrying).with(func(m *machine) { m.leases[0].Report.Placement = nil }), "nothing reports"},
		"a dead agent":          {edge("old", carrying).with(annotated), "has not acted"},
		"a dead agent, pinged":  {edge("old", carrying).with(annotated, pinged), "has not acted"},
		"a report of a cordon":  {edge("old", letGo(time.Hour)).with(annotated), "has not acted"},
		"a second claim lags":   {leaving(letGo(time.Hour)).with(func(m *machine) { m.leases = append(m.leases, edge("old", carrying).leases...) }), "has not acted"},
		"a POST with no answer": {leaving(letGo(time.Hour)).with(func(m *machine) { m.leases[0].Report.Uncertain = true }), "outcome of a write"},
		"about to take a name":  {leaving(placement.Report{Untried: 1}), "about to add"},
		"kept":                  {edge("old", carrying).with(annotated, notReady), "not Ready"},
		"no better node":        {leaving(has(placement.Wait, reason.WithdrawalBlocked, "shop")), `has published ["shop"]`},
		"the only pod is there": {leaving(has(placement.Wait, reason.WithdrawalBlocked, "nats")), `has published ["nats"]`},
		"a held name":           {leaving(has(placement.Hold, reason.SettingsChanged, "other")), "a removal is held"},
		"a last copy, no label": {edge("old", has(placement.Hold, reason.LastCopy, "shop")).with(unlabelled), "a removal is held"},
		"a locked server":       {leaving(has(placement.Remove, "", "shop")).with(func(m *machine) { m.leases[0].Report.Error = "409" }), `still carries ["shop"]; its agent's last error: 409`},
	} {
		if _, p := (Withdrawal{Nodes: []string{"old"}}).Observe(site(c.old)); !strings.Contains(p.Obstacle, c.want) || p.CameBack {
			t.Errorf("%s: got %+v, want %q", name, p, c.want)
		}
	}
}

func TestNamesThatHoldNothingUpAreListed(t *testing.T) {
	r := has(placement.Wait, reason.WithdrawalBlocked, "idle")
	r.Own, r.Removals = []landb.Name{"pin"}, append(r.Removals, placement.Removal{Decision: placement.Decision{Fate: placement.Hold, Form: placement.HandSet}, Names: []landb.Name{"legacy"}})
	w, f := Withdrawal{Nodes: []string{"old"}}, site(leaving(r))
	const want = "[{old idle its Service has no ready endpoint on the node} {old legacy it was set by hand} {old pin it is the node's own host, or pinned to it}]"
	if _, p := w.Observe(f); p.Obstacle != "" || fmt.Sprint(p.Stranded) != want {
		t.Errorf("got %+v", p)
	}
	f.UnknownEndpoints = map[types.NamespacedName]bool{{Name: "idle"}: true}
	if _, p := w.Observe(f); p.Obstacle == "" || !p.Kept {
		t.Errorf("with the endpoints unknown, got %+v", p)
	}
}

func TestAWaitRemembers(t *testing.T) {
	w, first := Withdrawal{Nodes: []string{"old"}}.Observe(site(leaving(placement.Report{})))
	for name, c := range map[string]struct {
		later    Facts
		cameBack bool
	}{
		"nothing changes":       {site(leaving(placement.Report{})), false},
		"the Node is deleted":   {site(), false},
		"names return":          {site(leaving(has(placement.Wait, reason.WithdrawalBlocked, "shop"))), true},
		"the annotation is off": {site(edge("old", placement.Report{})), true},
	} {
		c.later.Now = now.Add(time.Minute)
		if _, p := w.Observe(c.later); p.CameBack != c.cameBack || !c.cameBack && !p.Until.Equal(first.Until) {
			t.Errorf("%s: got %+v after %+v", name, p, first)
		}
	}
	both := site(leaving(letGo(time.Hour)), edge("b", letGo(time.Minute)).with(unlabelled, noClaim))
	if _, p := (Withdrawal{Nodes: []string{"b", "old"}}).Observe(both); p.Until.Sub(now) < 14*time.Minute {
		t.Errorf("of two nodes, the later counts; got %+v", p)
	}
}

func TestANodeThatJoinsUndoesAHandover(t *testing.T) {
	w, old := Withdrawal{Nodes: []string{"old"}, All: true}, leaving(letGo(time.Hour)).with(always)
	if _, p := w.Observe(site(old)); p.Obstacle != "" {
		t.Errorf("alone, got %+v", p)
	}
	if _, p := w.Observe(site(old, edge("new", placement.Report{Shared: shop}))); !p.CameBack || !strings.Contains(p.Obstacle, "new") {
		t.Errorf("got %+v", p)
	}
}

func TestMayItBegin(t *testing.T) {
	web, bare := placement.Report{Shared: shop, Sets: []string{"WEB"}}, placement.Report{Shared: shop}
	old, all := Withdrawal{Nodes: []string{"old"}}, Withdrawal{Nodes: []string{"old"}, All: true}
	outside := func(metadata ...landb.Metadata) (e Elsewhere) {
		for _, m := range metadata {
			e.Servers = append(e.Servers, nova.Server{Metadata: m})
		}
		return e
	}
	green, closed := landb.Metadata{"landb-alias": "shop--load-5-", "landb-set": "WEB"}, landb.Metadata{"landb-alias": "shop--load-5-"}
	handSet := placement.Report{Shared: shop, Removals: []placement.Removal{{Decision: placement.Decision{Fate: placement.Hold, Form: placement.HandSet}, Sets: []string{"WEB"}}}}
	losing := placement.Report{Shared: shop, Removals: []placement.Removal{{Decision: placement.Decision{Fate: placement.Remove, Form: placement.Set}, Sets: web.Sets}}}
	notServing := placement.Report{Sets: web.Sets, Checks: map[placement.Check]placement.Health{placement.Ports: {Verdict: placement.Failing}}}
	nats, handedOver := landb.Metadata{"landb-alias": "nats--load-6-"}, site(leaving(placement.Report{Sets: web.Sets}).with(always))
	for name, c := range map[string]struct {
		w         Withdrawal
		site      Facts
		elsewhere Elsewhere
		want      RefusalReason
	}{
		"another has the set":    {w: old, site: site(edge("old", web), edge("new", web))},
		"none has it":            {w: old, site: site(edge("old", web), edge("new", bare)), want: SetMissing},
		"it was set by hand":     {w: old, site: site(edge("old", handSet), edge("new", bare)), want: SetMissing},
		"declared, not there":    {w: old, site: site(edge("old", web), edge("new", bare).with(func(m *machine) { m.Sets = web.Sets })), want: SetMissing},
		"in another pool":        {w: old, site: site(edge("old", web).with(inPool("a")), edge("new", web).with(inPool("b"))), want: SetMissing},
		"on a NotReady node":     {w: old, site: site(edge("old", web), edge("new", web).with(notReady)), want: SetMissing},
		"on one that has left":   {w: old, site: site(edge("old", web), edge("new", web).with(annotated)), want: SetMissing},
		"on one that leaves too": {w: Withdrawal{Nodes: []string{"old", "new"}}, site: site(edge("old", web), edge("new", web)), want: SetMissing},
		"about to leave it":      {w: old, site: site(edge("old", web), edge("new", losing)), want: SetMissing},
		"on one that is closed":  {w: old, site: site(edge("old", web), edge("new", notServing), edge("other", bare)), want: SetMissing},
		"all are closed":         {w: old, site: site(edge("old", notServing), edge("new", notServing))},
		"in one of two pools":    {w: old, site: site(edge("old", web).with(inPool("a", "b")), edge("a", web).with(inPool("a")), edge("b", bare).with(inPool("b"))), want: SetMissing},
		"in both pools":          {w: old, site: site(edge("old", web).with(inPool("a", "b")), edge("a", web).with(inPool("a")), edge("b", web).with(inPool("b")))},
		"on one of a pool":       {w: old, site: site(edge("old", web), edge("new", web), edge("other", bare))},
		"on one that is avoided": {w: old, site: site(edge("old", web), edge("new", web).with(avoided), edge("other", bare)), want: SetMissing},
		"not on the avoided one": {w: old, site: site(edge("old", web), edge("new", web), edge("other", bare).with(avoided))},
		"all are avoided":        {w: old, site: site(edge("old", web), edge("new", web).with(avoided))},
		"just unlabelled":        {w: old, site: site(edge("old", placement.Report{Sets: web.Sets, LastShared: agentNow}).with(unlabelled, noClaim), edge("new", bare)), want: SetMissing},
		"a worker's set":         {w: old, site: site(edge("old", placement.Report{Sets: web.Sets}).with(unlabelled))},

		"all, served outside":       {w: all, site: site(edge("old", web)), elsewhere: outside(green)},
		"all, served nowhere":       {w: all, site: site(edge("old", bare)), want: NotServedElsewhere},
		"all, in DNS":               {w: all, site: site(edge("old", bare)), elsewhere: Elsewhere{InDNS: shop}},
		"all, DNS shows no sets":    {w: all, site: site(edge("old", web)), elsewhere: Elsewhere{InDNS: shop}, want: SetMissing},
		"all, the set on a mere VM": {w: all, site: site(edge("old", web)), elsewhere: outside(closed, landb.Metadata{"landb-set": "WEB"}), want: SetMissing},
		"all, with no report":       {w: all, site: site(edge("old", bare).with(noLease)), want: NotServedElsewhere},
		"all, a name that waits":    {w: all, site: site(edge("old", has(placement.Wait, reason.Delayed, "gone")))},
		"all, one name is closed":   {w: all, site: site(edge("old", placement.Report{Shared: []landb.Name{"nats", "shop"}, Sets: web.Sets})), elsewhere: outside(green, nats), want: SetMissing},
		"all, again":                {w: all, site: handedOver, elsewhere: outside(landb.Metadata{"landb-alias": "nats--load-5-,shop--load-5-", "landb-set": "WEB"})},
		"all, again, now nowhere":   {w: all, site: handedOver, want: NotServedElsewhere},
		"all, again, now closed":    {w: all, site: handedOver, elsewhere: outside(closed, nats), want: SetMissing},
		"one node after all":        {w: old, site: handedOver},
	} {
		if got := c.w.Check(c.site, c.elsewhere); got.Reason != c.want || c.want == SetMissing && !strings.Contains(got.Message, `"WEB"`) {
			t.Errorf("%s: got %+v, want %q", name, got, c.want)
		}
	}
}

func TestEverythingIsWhatDNSMayLeadTo(t *testing.T) {
	f := site(edge("a", placement.Report{}), edge("former", letGo(time.Minute)).with(unlabelled, noClaim), edge("worker", placement.Report{Own: shop}).with(unlabelled, noClaim))
	if got := fmt.Sprint(Everything(f).Nodes); got != "[a former]" {
		t.Errorf("got %s", got)
	}
}
