package commands

import (
	"regexp"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

func TestASiteMovesToASecondClusterAndBack(t *testing.T) {
	t.Parallel()
	const withSet = "LANDB_INGRESS_NODE_SETS=WEB"
	blue := testbed.Start(t, withSet)
	green := blue.StartNeighbour()
	inBlue, inGreen := blue.LaptopEnv(), green.LaptopEnv()
	carrying := func(colour string, first int, names ...string) testbed.State {
		return testbed.State{colour + "-1": testbed.Aliases(first, names...).InSets("WEB"), colour + "-2": testbed.Aliases(first+1, names...).InSets("WEB")}
	}
	blue.AddIngressNodes("blue-1", "blue-2")
	blue.SetIngress("sites", "shop.cern.ch", "wiki.cern.ch")
	blue.StartAgents("blue-1", "blue-2")
	blue.WaitFor(carrying("blue", 0, "shop", "wiki"))
	runUntil(t, blue, inBlue, 0, []string{"status"})
	blue.Cloud.Observe(func(w standin.Write) {
		for _, name := range []string{"shop", "wiki"} {
			if len(blue.Cloud.Resolve(name)) == 0 {
				t.Errorf("%s left DNS with %s", name, w.Call)
			}
		}
	})

	// The new cluster first lacks a name, and then the firewall's set.
	green.AddIngressNodes("green-1", "green-2")
	green.SetIngress("shop", "shop.cern.ch")
	offset := regexp.MustCompile(`--suffix-offset=(\d+)`).FindStringSubmatch(run(t, green, inGreen, 2, "plan").Stdout)
	if offset == nil || offset[1] != "4" {
		t.Fatalf("plan offers %v, want the offset 4", offset)
	}
	install := func(env ...string) {
		green.StopAgents()
		for _, node := range []string{"green-1", "green-2"} {
			green.StartAgent(node, append(env, "LANDB_SUFFIX_OFFSET="+offset[1])...)
		}
	}
	install()
	runUntil(t, green, inGreen, 0, []string{"status"})
	expect(t, run(t, blue, inBlue, 2, "withdraw", "--all").Stdout, "NotServedElsewhere", `["wiki"]`)
	green.SetIngress("wiki", "wiki.cern.ch")
	runUntil(t, blue, inBlue, 2, []string{"withdraw", "--all"}, "SetMissing", `["WEB"]`)
	blue.Must(blue.Check(carrying("blue", 0, "shop", "wiki")))

	install(withSet)
	green.WaitFor(carrying("green", 4, "shop", "wiki"))
	runUntil(t, green, inGreen, 0, []string{"status"})
	expect(t, run(t, blue, inBlue, 0, "withdraw", "--all").Stdout, "Nodes blue-1,blue-2: Withdrawn")
	blue.Must(blue.Check(carrying("blue", 0)))
	run(t, blue, inBlue, 0, "withdraw", "blue-1") // which takes nothing back
	expect(t, run(t, green, inGreen, 2, "withdraw", "--all", "--resolve").Stdout, "NotServedElsewhere")

	run(t, blue, inBlue, 0, "withdraw", "--all", "--undo")
	runUntil(t, blue, inBlue, 0, []string{"status"})
	blue.Must(blue.Check(carrying("blue", 0, "shop", "wiki")))
	blue.DNS.SetTTL(time.Second)
	run(t, green, inGreen, 0, "withdraw", "--all", "--resolve")
	green.Must(green.Check(carrying("green", 4)))

	green.StopAgents()
	expect(t, run(t, green, inGreen, 0, "release", "--yes").Stdout, "Servers: 2 released.")
	green.Must(green.Check(testbed.State{}))
	blue.Must(blue.Check(carrying("blue", 0, "shop", "wiki")))
}

func TestAHandoverFailsIfTheOtherSideLetsGoMeanwhile(t *testing.T) {
	t.Parallel()
	bed, env := twoNodes(t)
	other := bed.Cloud.AddServer("other")
	other.SetMetadata(keys{testbed.AliasKey: "shop--load-5-"})
	bed.DNS.SetTTL(time.Second)
	bed.DNS.Freeze()
	command := background(t, bed, env, "withdraw", "--all", "--dns-server="+bed.DNS.Addr)
	command.says("DNS still gives")
	other.DeleteMetadata(testbed.AliasKey)
	bed.DNS.Thaw()
	command.ends(t, 2, "NotServedElsewhere. The names have gone", "--all --undo")
}
