package status_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/status"
)

// reports edits what a's agent has stored, and stops that.
func reports(edit func(*claim.Report)) change {
	return all(asks(), settled, stops, asks(shop), onA(func(m *machine) { edit(&m.lease.Report) }))
}

func names(count int) (list []landb.Name) {
	for _, host := range numbered(count) {
		list = append(list, landb.Name(strings.TrimSuffix(host, landb.Domain)))
	}
	return list
}

var (
	two       = all(joins("b"), settled)
	deletes   = onA(func(m *machine) { m.deleted = true })
	pinsToW   = all(asks(), annotates("w", source.AliasesAnnotation, "shop--load-9-"), settled)
	templated = change(func(w *world) { w.policy.HostTemplate, _ = desired.ParseTemplate("edge-{nodeId}.cern.ch") })
)

func TestHowANameAndItsNodesStand(t *testing.T) {
	for name, c := range map[string]struct {
		bring change
		// row is shop's count, state and reason, then each node's state.
		row, says string
		healthy   bool
	}{
		"published":     {two, "2/2 Published  Ready Ready", "", true},
		"on one of two": {all(stops, two), "1/2 Published Pending Pending Ready", "not written it yet on a", false},
		"not admitted":  {admits("other"), "0/0 ClassNotAdmitted ClassNotAdmitted Ready", `Ingress web/shop asks for "shop.cern.ch", but its class`, true},

		"the only node is kept":          {all(settled, ready("a", false)), "1/1 NotServed NotServed Kept", "a (node is not Ready)", false},
		"the only node is in its grace":  {all(settled, ready("a", false), func(w *world) { w.policy.Grace = time.Hour }), "1/1 NotServed NotServed Kept", "", false},
		"kept, and refused on the other": {all(settled, ready("a", false), joins("b"), func(w *world) { w.edge("b").locked = true }), "1/2 NotServed NotServed Kept Ready", "", false},
		"the last pod has gone":          {all(podOnA, settled, noPod), "1/1 NotServed NotServed NoEndpoint", "Service has no ready endpoint", false},
		"one endpoint":                   {all(podOnA, two), "1/1 Published  Ready Ready", "", true},
		"no endpoint ever":               {noPod, "0/0 NoReadyEndpoint NoReadyEndpoint Ready", "no ready endpoint on any", false},
		"the port has closed":            {all(settled, closes), "1/1 NotServed NotServed NotListening", "--serving-ports, or its Service in --ingress-service", false},
		"the port was never open":        {closes, "1/1 Published NotListening NotListening", "--serving-ports, or its Service in --ingress-service", false},
		"a Service needs no port":        {all(nodePort, closes), "1/1 Published  Ready", "", true},
		"but none of another pool": {all(nodePort, asks(shop), annotates("a", source.PoolAnnotation, "public"), classed("public"), func(w *world) {
			w.service.Annotations[source.PoolAnnotation] = "lab"
		}, settled, closes), "1/1 NotServed NotServed NotListening", "nothing listens", false},
		"one port has closed":      {all(two, closes), "1/1 Published  Withdrawn Ready", "", true},
		"closed, and cannot leave": {all(two, locks, closes), "1/1 Published Stale Withdrawing Ready", "409 locked", false},

		"withdrawn":                 {all(two, cordons), "1/1 Published  Withdrawn Ready", "", true},
		"cordoned while locked":     {all(two, locks, cordons), "1/1 Published Stale Withdrawing Ready", "409 locked", true},
		"cordoned with no agent":    {all(two, stops, cordons), "1/1 Published Stale Withdrawing Ready", "not removed it yet on a", true},
		"blocked":                   {all(settled, cordons), "1/1 Published  WithdrawalBlocked", "", true},
		"handed to another cluster": {all(settled, annotates("a", source.WithdrawAnnotation, "always")), "0/0 Withdrawn Withdrawn Withdrawn", "--undo", false},
		"deleted Node":              {all(two, deletes), "1/1 Published Stale Ready Forgotten", "on a", false},
		"the only Node is deleted":  {all(settled, deletes), "0/0 NotServed NotServed Forgotten", "no Node has this server", false},

		"delayed":                {all(settled, asks()), "1/1 Delayed NotRequested Delayed", "no longer asks for it; it goes at 2001-09-09T02:00:40Z", true},
		"held":                   {all(settled, admits("other")), "1/1 Held ClassNotAdmitted Held", "class not admitted; held for approval", false},
		"delayed on a dead node": {all(settled, asks(), settled, ready("a", false)), "1/1 Delayed NotRequested Kept", "a (node is not Ready)", true},
		"held on a dead node":    {all(settled, admits("other"), settled, ready("a", false)), "1/1 Held ClassNotAdmitted Kept", "a (node is not Ready)", false},
		"last copy":              {all(settled, unlabels), "1/1 Published  LastCopy", "", false},
		"set by hand on a worker": {all(asks(), func(w *world) { w.worker("w").has = landb.Metadata{"landb-alias": "shop"} }),
			"1/1 Held NotRequested Ready Held", "set by hand", false},

		"pinned to a worker":     {all(asks(), annotates("w", source.AliasesAnnotation, "shop--load-2-")), "1/1 Published  Ready Ready", "", true},
		"refused on a worker":    {all(asks(), annotates("w", source.AliasesAnnotation, "shop"), refuses("")), "0/1 Refused Refused Ready Ready", "LANDB refused it on w", false},
		"a node's host is right": {templated, "1/1 Published  Ready", "", true},
		"a node's host refused":  {all(templated, func(w *world) { w.refused = "edge-0" }), "1/1 Published  Ready", "", false},
		"a worker's set refused": {all(annotates("w", source.SetAnnotation, "DB"), func(w *world) { w.worker("w").refusesSets = true }), "1/1 Published  Ready SetsMissing", "", false},
		"an unreadable set":      {annotates("w", source.SetAnnotation, `DB "A" "B"`), "1/1 Published  Ready SetsMissing", "", false},
		"a comment among sets":   {annotates("w", source.SetAnnotation, "DB\n# OLD"), "1/1 Published  Ready Ready", "", true},
		"a cordoned worker":      {all(asks(), annotates("w", source.AliasesAnnotation, "shop"), func(w *world) { w.worker("w").Spec.Unschedulable = true }), "1/1 Published  Ready Ready", "", true},
		"a dead worker's set":    {all(annotates("w", source.SetAnnotation, "DB"), settled, ready("w", false)), "1/1 Published  Ready NotReady", "", true},

		"pinned, with no network": {all(pinsToW, func(w *world) {
			w.worker("w").Status.Conditions = append(w.worker("w").Status.Conditions, corev1.NodeCondition{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionTrue})
		}), "1/1 NotServed NotServed Ready Ready", "w (node's network is unavailable)", false},
		"a pin excuses no closed port": {all(pinsToW, asks(shop), settled, closes), "2/2 Published NotServed NotListening Ready", "a (nothing listens", false},
		"a pin beside an open port":    {all(pinsToW, asks(shop)), "2/2 Published  Ready Ready", "", true},

		"a Lease with no report": {reports(func(r *claim.Report) { *r = claim.Report{} }), "0/1 Unknown Unknown Unknown", "no report tells", false},
		"an unknown outcome":     {all(settled, stops, onA(func(m *machine) { m.lease.Report.Uncertain = true })), "1/1 Published  Ready", "", false},
		"no write taken":         {reports(func(r *claim.Report) { r.Refusals = claim.TakesNoWrite }), "0/1 Refused Refused Ready", "LANDB takes no write on a", false},
		"past a full list":       {reports(func(r *claim.Report) { r.Refused = names(200) }), "0/1 Refused Refused Ready", "LANDB refused it", false},
		"still untried":          {reports(func(r *claim.Report) { r.Refused, r.Placement.Untried = names(200), 1 }), "0/1 Pending Pending Ready", "", false},
		"the list has room":      {reports(func(r *claim.Report) { r.Refused = names(199) }), "0/1 Pending Pending Ready", "", false},
		"over quota":             {reports(func(r *claim.Report) { r.OverQuota = names(200) }), "0/1 OverQuota OverQuota Ready", "publish fewer names", false},
		"waiting names use the quota": {all(func(w *world) { w.quota = 3 }, asks(numbered(9)...), settled, asks(append(numbered(40)[20:], shop)...)),
			"0/1 OverQuota OverQuota Delayed", "uses quota until it has gone", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			all(c.bring, settled)(w)
			view := w.view()
			got := view.Explain(shop).Summary()
			row := fmt.Sprint(got.Carried, " ", got.State, " ", got.Reason)
			for _, node := range view.Nodes() {
				row += " " + string(node.State)
			}
			if row != c.row || !strings.Contains(got.Message+got.Remedy, c.says) || view.Healthy() != c.healthy {
				t.Errorf("got %q, %q, %q and healthy %t; want %q, %q and %t", row, got.Message, got.Remedy, view.Healthy(), c.row, c.says, c.healthy)
			}
			if want := len(got.Nodes) > 0 && !strings.Contains(c.row, "NotServed NotServed") && !strings.HasSuffix(c.row, " Kept"); got.Published() != want {
				t.Errorf("the condition is %t, want %t", got.Published(), want)
			}
		})
	}
}

func TestANodeIsJudgedAlone(t *testing.T) {
	for name, c := range map[string]struct {
		bring change
		want  string
	}{
		"another name is refused everywhere": {all(two, asks(shop, "printer.cern.ch"), func(w *world) { w.refused = "printer" }), ""},
		"another node is stuck":              {func(w *world) { w.edge("b").locked = true }, ""},
		"a name of another pool":             {all(classed("public"), annotates("a", source.PoolAnnotation, "lab"), two), ""},
		"a Service whose pod is elsewhere":   {all(exposes(corev1.ServiceTypeClusterIP, "b"), two), ""},
		"a worker with nothing":              {all(unlabels, two), "no ingress node"},
		"a worker with its set":              {all(unlabels, annotates("a", source.SetAnnotation, "DB"), two), ""},
		"a worker in place of a dead server": {all(two, unlabels, stops, onA(func(m *machine) { m.Spec.ProviderID = "openstack:///0b1c2d3e-0000-4000-8000-000000000001" })), "no ingress node"},
		"no agent yet":                       {all(stops, two), "has not taken a number"},
		"it lacks a name":                    {all(locks, two), "lacks shop.cern.ch"},
		"withdrawn":                          {all(two, cordons), "lacks shop.cern.ch"},
		"its port is closed":                 {closes, "--ingress-service"},
		"closed, with no name yet":           {all(asks(), closes), "nothing listens"},
		"its set is refused":                 {all(annotates("a", source.SetAnnotation, "WEB X"), onA(func(m *machine) { m.refusesSets = true })), `lacks the sets ["WEB X"]`},
		"its set cannot be read":             {annotates("a", source.SetAnnotation, "A{B"), `lacks the sets ["A{B"]`},
		"down":                               {all(settled, ready("a", false)), "not Ready"},
	} {
		w := newWorld()
		all(c.bring, settled)(w)
		node, exists := w.view().Node("a")
		if got := strings.Join(node.Problems, "; "); !exists || !strings.Contains(got, c.want) || node.State.Is(reason.Forgotten) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if _, exists := newWorld().view().Node("z"); exists {
		t.Error("a Node that does not exist was found")
	}
}

func TestAnotherNamespacesObjectStaysHidden(t *testing.T) {
	asksAgain := func(w *world) { w.ingress("other", shop).Namespace = "eb" }
	for name, c := range map[string]struct {
		bring        change
		waits, asked bool
	}{
		"it waits":                        {bring: all(settled, asks(), settled), waits: true},
		"asked again of a node that left": {bring: all(two, asks(), settled, stops, cordons, asksAgain, settled), asked: true},
	} {
		w := newWorld()
		c.bring(w)
		var requests []status.Request
		if c.asked {
			requests = w.view().Explain(shop).Requests
		}
		for namespace, shown := range map[string]bool{"web": true, "eb": false} {
			if got := w.view().ExplainFor(shop, requests).SummaryIn(namespace); strings.Contains(got.Message, "web/shop") != shown || got.Until.IsZero() == c.waits {
				t.Errorf("%s, from %s: got %+v", name, namespace, got)
			}
		}
	}
}

func TestAHeldNameHasNoTimeOfRemoval(t *testing.T) {
	w := newWorld()
	all(asks(append(numbered(20), shop)...), settled, asks(), settled)(w)
	if got := w.view().Explain(shop).Summary(); got.State != "Held" || !got.Until.IsZero() {
		t.Errorf("got %+v", got)
	}
}

func TestUsersTextIsQuoted(t *testing.T) {
	w := newWorld()
	all(asks("x\x1b[2Jy.cern.ch"), annotates("a", source.AliasesAnnotation, "bad\x1bname"), settled)(w)
	summaries := w.view().Names()
	for _, s := range summaries {
		if strings.Contains(s.Message+s.Remedy, "\x1b") || s.Reason != "InvalidName" {
			t.Errorf("got %#v", s)
		}
	}
	if len(summaries) != 2 {
		t.Errorf("got %#v, want both names", summaries)
	}
}

func TestHomelessRequestsHaveTheirReason(t *testing.T) {
	w := newWorld()
	all(noPod, asks("wiki.cern.ch"), settled)(w)
	var got []string
	for _, r := range w.view().Homeless() {
		got = append(got, fmt.Sprint(r.Object(), " ", r.Reason))
	}
	if want := []string{"Service web/shop NoReadyEndpoint"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
