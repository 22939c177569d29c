package desired

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"landb-alias-agent/agent/landb"
)

// describe gives what a Node declares, what of that is in doubt, and what is reported.
func describe(w Want) string {
	words := landb.Texts(w.Declared())
	for _, set := range w.Node.Sets {
		words = append(words, "<"+set+">")
	}
	for _, sign := range []struct {
		word  string
		shows bool
	}{
		{"ingress", w.Node.Ingress}, {"withdrawn", len(w.Node.Withdrawals) > 0},
		{"names?", w.NamesInDoubt()}, {"sets?", w.SetsInDoubt()}, {"pool?", w.PoolInDoubt()},
	} {
		if sign.shows {
			words = append(words, sign.word)
		}
	}
	for _, skip := range w.Skipped(0) {
		words = append(words, fmt.Sprintf("%s(%s)", skip.Reason, skip.Value))
	}
	return strings.ReplaceAll(strings.Join(words, " "), "landb.cern.ch/", "")
}

func TestANodeAsPeopleTypeIt(t *testing.T) {
	selectors, err := ParseNodeLabels(` edge ; role="ingress",`)
	if err != nil {
		t.Fatal(err)
	}
	policy := Policy{IngressNodes: selectors, WithdrawOn: withdrawals}
	for metadata, want := range map[string]string{
		`labels: {edge: ""}`:                                             "ingress",
		`labels: {role: ingress, ~/set: one}`:                            "<one> ingress",
		`labels: {role: Ingress, ~/set: one}, annotations: {~/set: ""}`:  "",
		`labels: {edge: x}, annotations: {~/exclude: " TRUE\r\n"}`:       "",
		`labels: {edge: x}, annotations: {~/exclude: "false"}`:           "ingress",
		`labels: {edge: x, ~/exclude: "yes"}`:                            "",
		`labels: {edge: x, ~/withdraw: "on"}`:                            "ingress withdrawn",
		`labels: {edge: x, ~/withdraw: Always}`:                          "ingress withdrawn",
		`labels: {edge: x, ~/withdraw: ""}`:                              "ingress BadWithdrawal()",
		`labels: {edge: x}, annotations: {~/exclude: maybe}`:             "ingress BadExclusion(maybe)",
		`annotations: {~/aliases: "legacy nats--load-2-"}`:               "legacy nats--load-2-",
		`annotations: {~/aliases: "legacy;nats.cern.ch--load-2-"}`:       "legacy nats--load-2-",
		`annotations: {~/aliases: '["legacy", "nats--load-2-"]'}`:        "legacy nats--load-2-",
		`annotations: {~/aliases: "legacy,nats--load_2"}`:                "legacy names? InvalidName(nats--load_2)",
		`annotations: {~/set: "B  C, A,,B  C"}`:                          "<B  C> <A>",
		`annotations: {~/set: "WEB ONE;WEB TWO"}`:                        "<WEB ONE> <WEB TWO>",
		`annotations: {~/set: '["WEB ONE", "WEB TWO"]'}`:                 "<WEB ONE> <WEB TWO>",
		`annotations: {~/set: 'A, "B" "C"'}`:                             `<A> sets? BadSet(B" "C)`,
		`annotations: {~/set: "A\n# B"}`:                                 "<A> sets? BadSet(# B)",
		`annotations: {~/ingress-class: "inner traefik/outer"}`:          "",
		`annotations: {~/ingress-class: "inner|outer"}`:                  "pool? BadClass(inner|outer)",
		`annotations: {~/approve-removal: "Hold-1a, hand-00ff, yes"}`:    "BadApproval(yes)",
		`annotations: {~/hosts: a, ~/sets: B}, labels: {~/aliases: old}`: "KeyAsLabel(aliases) KeyOfSources(hosts) UnknownKey(sets)",
	} {
		var node corev1.Node
		if err := yaml.UnmarshalStrict([]byte("metadata: {"+strings.ReplaceAll(metadata, "~/", "landb.cern.ch/")+"}"), &node); err != nil {
			t.Fatal(err)
		}
		if got := describe(policy.Decide(Inputs{}).Want(policy.ReadNode(&node))); got != want {
			t.Errorf("%s: got %q, want %q", metadata, got, want)
		}
	}
}

func TestANodesAddressesAreItsIPs(t *testing.T) {
	node := corev1.Node{Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "192.0.2.1"}, {Address: "node-1"}, {Address: "2001:DB8::1"}, {Address: "192.0.2.1"}}}}
	if got := fmt.Sprint(Policy{}.ReadNode(&node).Addresses); got != "[192.0.2.1 2001:db8::1]" {
		t.Errorf("got %s", got)
	}
}
