package sim

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

func TestNoNamespaceCrowdsOutAnother(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			story(t, func(t *testing.T, r *rig) {
				r.cloud.SetQuota(64)
				servers := r.cluster(nodes, "shop")
				r.ask("crowd", apps(1500)...)
				r.wait(promptly)
				_, events := r.said("n0")
				for _, s := range servers {
					r.takeOutOfService(s.Name)
					r.within(2*promptly, r.carries(s, 0))
					r.revive(s.Name)
					r.wait(4 * promptly)
					r.within(0, r.resolves("shop", servers...))
				}
				if told := containing(events, "AliasOverQuota"); len(told) != 1 || !strings.Contains(told[0], `"app`) || strings.Contains(told[0], "shop") {
					t.Errorf("want one AliasOverQuota Event, for the crowd; got %.300q", events)
				}
			})
		})
	}
}

func TestRefusedNamesHoldUpNoOtherNamespace(t *testing.T) {
	for _, later := range []time.Duration{2 * time.Second, 20 * time.Second} {
		onEachServer(t, fmt.Sprint(later, " later"), func(t *testing.T, r *rig, s *standin.Server, _ []string) {
			bad := apps(3000)
			r.cloud.Refuse(http.StatusInternalServerError, bad...)
			r.ask("crowd", bad...)
			r.wait(later)
			r.ask("team", "good")
			r.within(15*time.Second, r.resolves("good", s))
			if _, events := r.said("n0"); len(containing(events, `"good"`)) != len(containing(containing(events, `"good"`), "AliasesUpdated")) {
				t.Errorf("the good name is blamed on something: %.300q", containing(events, `"good"`))
			}
		})
	}
}

func TestRefusalsAreRemembered(t *testing.T) {
	away := func(r *rig, name string) {
		r.takeOutOfService(name)
		r.within(promptly, r.carries(r.servers[name], 0), r.holds(name))
	}
	for name, c := range map[string]struct {
		nodes     int
		interrupt func(*rig, string)
		remembers bool
	}{
		"the agent restarts":                 {1, (*rig).restart, true},
		"the node is briefly out of service": {1, func(r *rig, n string) { away(r, n); r.revive(n) }, true},
		// The claim goes too, so all that is left to go by is what the other node has published.
		"the node reboots": {2, func(r *rig, n string) { r.kill(n); away(r, n); r.revive(n) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				s, bad := r.cluster(c.nodes, "shop")[c.nodes-1], apps(20)
				r.cloud.Refuse(http.StatusInternalServerError, bad...)
				r.want(append(bad, "shop")...)
				refused := r.gauge(s.Name, "landb_node_aliases_refused", 20)
				r.within(5*time.Minute, refused)
				r.wait(10 * time.Minute)

				r.cloud.ResetCalls()
				c.interrupt(r, s.Name)
				r.within(10*time.Second, r.carries(s, c.nodes-1, "shop"))
				if c.remembers {
					r.within(promptly, refused)
					r.wait(time.Minute)
					r.exactly(0, "POSTs that halve", r.cloud.Calls().AliasPosts().Where(func(c standin.Call) bool { return len(entriesOf(c.Metadata)) > 2 }))
					r.atMost(6, "the healthy name, and a minute of retries", r.cloud.Calls().AliasPosts())
				}
			})
		})
	}
}

func TestRefusedSetSlowsAsARefusedNameDoes(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		s := r.cluster(1, "a")[0]
		r.cloud.Inject(standin.Always(func(c standin.Call) bool { return c.Metadata[setKey] == "NO SUCH SET" }, standin.InternalError()))
		r.edit("n0", func(n *node) { n.sets = "NO SUCH SET" })
		r.wait(time.Hour)
		r.cloud.ResetCalls()
		r.wait(time.Hour)
		r.atMost(5, "the second hour", r.cloud.Calls().Writes())
		r.edit("n0", func(n *node) { n.sets = "WEB" })
		r.within(promptly, r.hasKey(s, setKey, "WEB"))
	})
}

func TestFullServerSaysWhyItCannotMove(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		r.settings.offset = 9
		r.cloud.SetQuota(5)
		s, names := r.addNode("n0"), apps(2*perKey)
		s.SetMetadata(map[string]string{"landb-description": "not ours"})
		r.want(names...)
		r.start("n0")
		r.within(promptly, r.carries(s, 9, names...))
		r.wait(promptly)
		r.said("n0")
		r.addNode("m")
		r.start("m")
		r.wait(time.Hour)
		r.within(0, r.carries(s, 9, names...), r.gauge("n0", "landb_node_in_sync", 0))
		if logs, events := r.said("n0"); len(containing(logs, "quota")) != 1 || len(containing(events, "quota")) != 1 {
			t.Errorf("want one line and one Event that name the quota, got %q and %q", logs, events)
		}
		r.cloud.SetQuota(128)
		r.within(r.settings.resync+promptly, r.carries(s, 10, names...))
	})
}
