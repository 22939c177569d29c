package lifecycle

import (
	"regexp"
	"strings"
	"testing"
	"unicode"

	"landb-alias-agent/test/internal/testbed"
)

var logLine = regexp.MustCompile(`^[IWE]\d{4} `)

// An application's owner writes the annotations, and an operator's terminal shows the log and the Events.
func TestControlCharactersInAnnotationsStayQuoted(t *testing.T) {
	c := start(t, "LANDB_V=4", "LANDB_REMOVAL_DELAY=1h", "LANDB_INGRESS_CLASS=public", "LANDB_PROCESS_CLASSLESS_INGRESS=true")
	value := func(tag string) string { return tag + "\x1b[2J.cern.ch\r\nnext\aline" }
	c.AddNode(testbed.Node{Name: "worker", Metadata: keys{testbed.SetKey: "by-hand\x1b[2J"}})
	c.SetIngress("blog", "blog.cern.ch")
	c.AddIngressNodes("node-1")
	c.SetIngress("shop", "shop.cern.ch")
	c.lead("node-1", "worker")
	c.WaitForEvent("Node/worker RemovalHeld", "by-hand")
	c.WaitForEvent("Node/node-1 AliasesUpdated", "blog")

	for _, key := range []string{"hosts", "exclude"} {
		ingress := testbed.NewIngress(key)
		ingress.Annotations = keys{"landb.cern.ch/" + key: value("ingress-" + key)}
		c.ApplyIngress(ingress)
		c.WaitForEvent("Ingress/"+key, "ingress-"+key)
	}
	blog := testbed.NewIngress("blog", "blog.cern.ch")
	blog.Annotations = keys{"kubernetes.io/ingress.class": value("class")}
	c.ApplyIngress(blog)
	c.WaitForEvent("Ingress/blog AliasLeaving", "not admitted")

	c.Annotate("node-1", "landb.cern.ch/approve-removal="+value("approval"), "landb.cern.ch/no-such-key="+value("unknown"))
	for _, key := range []string{"set", "aliases", "host", "exclude", "withdraw", "ingress-class"} {
		c.Annotate("node-1", "landb.cern.ch/"+key+"="+value("node-"+key))
		c.WaitForEvent("Node/node-1", "node-"+key)
	}
	c.StopAgents()

	for _, event := range c.Events() {
		if strings.ContainsFunc(event, unicode.IsControl) {
			t.Errorf("an Event has a control character: %q", event)
		}
	}
	for _, agent := range c.Agents() {
		for line := range strings.Lines(agent.Log()) {
			if line = strings.TrimSuffix(line, "\n"); !logLine.MatchString(line) || strings.ContainsFunc(line, unicode.IsControl) {
				t.Errorf("the log of %s has the line %q", agent.Node, line)
			}
		}
	}
}
