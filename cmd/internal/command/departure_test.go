package command

import (
	"strings"
	"testing"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/suffix"
)

func TestOnlyAReportOnTheAnnotationShowsThatANodeHasLetGo(t *testing.T) {
	shop := []landb.Name{"shop"}
	reporting := func(why desired.Withdrawal, terms ...desired.Terms) []suffix.Claim {
		inventory := &desired.Inventory{Withdrawal: why, Own: []landb.Name{"edge-0"}}
		for _, term := range terms {
			inventory.Removals = append(inventory.Removals, desired.Removal{Terms: term, Names: shop})
		}
		return []suffix.Claim{{Report: suffix.Report{Inventory: inventory}}}
	}
	carrying := []suffix.Claim{{Report: suffix.Report{Inventory: &desired.Inventory{Shared: shop}}}}
	locked := reporting(desired.Annotated, desired.Terms{Wait: desired.Withdrawing, Due: true})
	locked[0].Report.Error = "409 Conflict"
	ready, notReady, unlabelled := desired.Node{Ready: true, Ingress: true}, desired.Node{Ingress: true}, desired.Node{Ready: true}

	for name, tc := range map[string]struct {
		node     desired.Node
		claims   []suffix.Claim
		obstacle string
	}{
		"withdrawn":                   {ready, reporting(desired.Annotated), ""},
		"withdrawn, then NotReady":    {notReady, reporting(desired.Annotated), ""},
		"an unwanted name waits":      {ready, reporting(desired.Annotated, desired.Terms{Wait: desired.Delayed}), ""},
		"NotReady and cleared":        {notReady, nil, ""},
		"no claim":                    {ready, nil, "holds no claim"},
		"an older agent":              {ready, []suffix.Claim{{}}, "too old"},
		"a dead agent":                {ready, carrying, "has not acted"},
		"a report of a cordon":        {ready, reporting(desired.Cordon), "has not acted"},
		"a second claim lags":         {ready, append(reporting(desired.Annotated), carrying...), "has not acted"},
		"kept":                        {notReady, carrying, "not Ready"},
		"no witness":                  {ready, reporting(desired.Annotated, desired.Terms{Wait: desired.Withdrawing}), `has published ["shop"]`},
		"a last copy outside a pool":  {ready, reporting(desired.Annotated, desired.Terms{Wait: desired.LastCopy}), `has published ["shop"]`},
		"a last copy without a label": {unlabelled, reporting("", desired.Terms{Wait: desired.LastCopy}), `has published ["shop"]`},
		"a locked server":             {ready, locked, `still carries ["shop"]; its agent's last error: 409 Conflict`},
	} {
		if got := judgeDeparture(tc.node, tc.claims).obstacle; !strings.Contains(got, tc.obstacle) || tc.obstacle == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, tc.obstacle)
		}
	}
}
