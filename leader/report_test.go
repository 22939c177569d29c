package leader

import (
	"slices"
	"testing"

	"k8s.io/client-go/tools/record"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

func TestAliasLeavingIsSentOnceForEachWait(t *testing.T) {
	var in desired.Inputs
	in.Requests = []source.Request{{Host: "shop.cern.ch", Source: &source.Source{Object: source.Object{Kind: "Ingress", Namespace: "web", Name: "shop"}}}}
	state, events := desired.Policy{}.Decide(in), record.NewFakeRecorder(10)
	l := New(Config{Events: events})
	const start = `Warning AliasLeaving ["cart.cern.ch"] will leave DNS: dropped; `

	var told map[landb.Name]bool
	for _, step := range []struct {
		story, object string
		name          landb.Name
		fate          placement.Fate
		why           reason.Reason
		want          []string
	}{
		{"it waits on two nodes", "shop", "cart", placement.Wait, reason.Delayed, []string{start + reason.Delayed.Cause()}},
		{"it is then held", "shop", "cart", placement.Hold, reason.MostNames, nil},
		{"it goes", "shop", "cart", placement.Remove, reason.Delayed, nil},
		{"it is held anew", "shop", "cart", placement.Hold, reason.SettingsChanged, []string{start + "held for approval, since " + reason.SettingsChanged.Cause()}},
		{"it is asked for again", "shop", "shop", placement.Wait, reason.Delayed, nil},
		{"its object has gone", "gone", "old", placement.Wait, reason.Delayed, nil},
	} {
		report := &placement.Report{Removals: []placement.Removal{{
			Decision: placement.Decision{Fate: step.fate, Reason: step.why, Cause: "dropped", Object: "Ingress web/" + step.object}, Names: []landb.Name{step.name},
		}}}
		told = l.tellLeaving(state, map[string]*placement.Report{"a": report, "b": report}, told)
		var got []string
		for len(events.Events) > 0 {
			got = append(got, <-events.Events)
		}
		if !slices.EqualFunc(got, step.want, func(got, want string) bool { return got == want+". To keep a name, ask for it again" }) {
			t.Errorf("%s: got %q, want %q", step.story, got, step.want)
		}
	}
}
