package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

// perKey is how many entries such as "app0000--load-0-" fit in 255 characters.
const perKey = 15

func TestQuota(t *testing.T) {
	for quota, hosts := range map[int]int{128: 5000, 20: 500, 5: 100} {
		t.Run(fmt.Sprint(hosts, " hosts in ", quota, " keys"), func(t *testing.T) {
			story(t, func(t *testing.T, r *rig) {
				r.cloud.SetQuota(quota)
				names := apps(hosts)
				published := names[hosts-10:] // they sort last, so only being there keeps them
				s := r.cluster(1, published...)[0]
				s.SetMetadata(map[string]string{"landb-description": "not ours"})
				r.said("n0")

				r.want(names...)
				fitting := (quota - 3) * perKey
				r.within(promptly, r.carries(s, 0, slices.Concat(names[:fitting-10], published)...),
					r.gauge("n0", "landb_node_aliases_over_quota", hosts-fitting), r.gauge("n0", "landb_node_in_sync", 0))
				r.edit("n0", func(n *node) { n.sets = "WEB" })
				r.within(promptly, r.hasKey(s, setKey, "WEB"), r.hasKey(s, ownerKey, clusterID))
				r.exactly(2, "the aliases and the set", r.cloud.Calls().Writes())

				r.cloud.ResetCalls()
				r.wait(11 * time.Minute)
				r.exactly(0, "writes while nothing changes", r.cloud.Calls().Writes())
				r.atMost(2*2+1, "two resyncs that read the server and the quota, and a sweep", r.cloud.Calls())
				if logs, _ := r.said("n0"); len(containing(logs, fmt.Sprintf(`"count"=%d`, hosts-fitting))) != 1 {
					t.Errorf("want one line that sums up what is left out, got %.300q", logs)
				}
			})
		})
	}
}

func TestRaisedQuotaIsUsed(t *testing.T) {
	for _, quota := range []int{128, -1} {
		t.Run(fmt.Sprint(quota), func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				r.cloud.SetQuota(4)
				s, names := r.cluster(1)[0], apps(100)
				r.want(names...)
				r.within(promptly, r.carries(s, 0, names[:2*perKey]...))
				r.cloud.SetQuota(quota)
				r.within(r.settings.resync+promptly, r.carries(s, 0, names...), r.gauge("n0", "landb_node_aliases_over_quota", 0))
			})
		})
	}
}

func TestQuotaBelowTheKeysInUse(t *testing.T) {
	for name, change := range map[string]func([]string) []string{
		"a name is added":   func(names []string) []string { return append(names, "new") },
		"a name is removed": func(names []string) []string { return names[1:] },
	} {
		t.Run(name, func(t *testing.T) {
			story(t, func(t *testing.T, r *rig) {
				names := apps(100)
				s := r.cluster(1, names...)[0]
				r.said("n0")
				r.cloud.SetQuota(4)
				r.want(change(names)...)
				r.wait(time.Hour)
				r.within(0, r.carries(s, 0, names...), r.gauge("n0", "landb_node_in_sync", 0), r.gauge("n0", "landb_node_aliases_refused", 0))
				r.atMost(80, "an hour", r.cloud.Calls().Op(standin.OpUpdateMetadata))
				if _, events := r.said("n0"); len(containing(events, "SyncFailed")) == 0 || len(events) > 3 {
					t.Errorf("want the quota reported, and not again and again; got %q", events)
				}
				r.cloud.SetQuota(128)
				r.within(r.settings.resync+promptly, r.carries(s, 0, change(names)...))
			})
		})
	}
}
