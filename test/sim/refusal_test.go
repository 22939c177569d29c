package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"landb-alias-agent/test/internal/standin"
)

var refusals = []int{http.StatusBadRequest, http.StatusNotFound, http.StatusInternalServerError}

// onEachServer runs a test on an empty server, and on one that already carries a name.
func onEachServer(t *testing.T, name string, test func(t *testing.T, r *rig, s *standin.Server, held []string)) {
	for kind, held := range map[string][]string{"empty": nil, "in use": {"old"}} {
		t.Run(name+"/"+kind, func(t *testing.T) {
			story(t, func(t *testing.T, r *rig) { test(t, r, r.cluster(1, held...)[0], held) })
		})
	}
}

func TestOneRefusedNameAmong200(t *testing.T) {
	names := apps(200)
	for i, position := range []int{0, 1, 12, 49, 99, 100, 150, 198, 199} {
		status, bad := refusals[i%len(refusals)], names[position]
		onEachServer(t, fmt.Sprint(bad, " as ", status), func(_ *testing.T, r *rig, s *standin.Server, held []string) {
			r.cloud.Refuse(status, bad)
			all := slices.Concat(names, held)
			r.want(all...)
			r.within(time.Minute, r.carries(s, 0, without(all, bad)...))
			r.atMost(20, "publishing the others", r.cloud.Calls().AliasPosts())
		})
	}
}

func TestRefusedNameIsRetriedApart(t *testing.T) {
	for _, status := range refusals {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			story(t, func(t *testing.T, r *rig) {
				s, names := r.cluster(1)[0], apps(200)
				bad := names[77]
				r.cloud.Refuse(status, bad)
				r.want(names...)
				r.within(time.Minute, r.carries(s, 0, without(names, bad)...), r.gauge("n0", "landb_node_aliases_refused", 1))
				r.wait(time.Hour)
				if _, events := r.said("n0"); len(containing(events, "AliasRefused")) != 1 {
					t.Errorf("want one AliasRefused Event in an hour, got %q", events)
				}

				r.cloud.ResetCalls()
				r.wait(time.Hour)
				r.atMost(5, "an hour of retries", r.cloud.Calls().Writes())

				// Just after a retry the next is far off, so every write that follows is the change's.
				r.cloud.ResetCalls()
				r.within(afterRefusal, func() error {
					if len(r.cloud.Calls().Writes()) == 0 {
						return errors.New("the name is not retried")
					}
					return nil
				})
				r.wait(promptly)
				r.cloud.ResetCalls()
				names = append(names, "later")
				r.want(names...)
				r.within(promptly, r.carries(s, 0, without(names, bad)...))
				r.wait(time.Minute)
				r.exactly(1, "a healthy change", r.cloud.Calls().Writes())

				r.cloud.Accept(bad)
				r.within(afterRefusal, r.carries(s, 0, names...), r.gauge("n0", "landb_node_aliases_refused", 0), r.gauge("n0", "landb_node_in_sync", 1))
			})
		})
	}
}

func TestTwentyRefusedNamesAmong200(t *testing.T) {
	names, shuffled := apps(200), rand.New(rand.NewPCG(1, 2)).Perm(200)
	for i, pattern := range []struct {
		name     string
		position func(int) int
	}{
		{"first", func(i int) int { return i }},
		{"last", func(i int) int { return 180 + i }},
		{"every tenth", func(i int) int { return 10 * i }},
		{"in pairs", func(i int) int { return i/2*20 + 9 + i%2 }},
		{"at random", func(i int) int { return shuffled[i] }},
	} {
		onEachServer(t, pattern.name, func(_ *testing.T, r *rig, s *standin.Server, held []string) {
			var bad []string
			for i := range 20 {
				bad = append(bad, names[pattern.position(i)])
			}
			r.cloud.Refuse(refusals[i%len(refusals)], bad...)
			all := slices.Concat(names, held)
			r.want(all...)
			r.within(5*time.Minute, r.carries(s, 0, without(all, bad...)...))
			r.atMost(200, "publishing the others", r.cloud.Calls().AliasPosts())
		})
	}
}

// A 500 is also how LANDB refuses a name, so this is the outage that is hard to tell from one.
func TestNovaAnswers500(t *testing.T) {
	for what, match := range map[string]func(standin.Call) bool{"everything": standin.Call.IsNova, "writes": standin.Call.IsWrite} {
		for _, outage := range []time.Duration{time.Minute, time.Hour} {
			for _, count := range []int{1, 3, 200} {
				onEachServer(t, fmt.Sprint(what, "/", outage, "/", count, " names"), func(_ *testing.T, r *rig, s *standin.Server, held []string) {
					mend := r.cloud.Inject(standin.Always(match, standin.InternalError()))
					all := slices.Concat(apps(count), held)
					r.want(all...)
					r.wait(time.Minute)
					r.atMost(15, "the first minute", r.cloud.Calls().Where(match))
					r.cloud.ResetCalls()
					r.wait(outage - time.Minute)
					r.atMost(80, "the rest of the hour", r.cloud.Calls().Server(s).Where(match))
					mend()
					r.within(afterOutage, r.carries(s, 0, all...), r.gauge("n0", "landb_node_aliases_refused", 0))
				})
			}
		}
	}
}

func TestDropsGoAheadOfRefusedAdditions(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		s := r.cluster(1, "kept", "old")[0]
		r.cloud.Refuse(http.StatusBadRequest, "bad")
		r.ask("team", "kept", "bad")
		r.exclude(usualNamespace)
		r.within(promptly, r.carries(s, 0, "kept"))
	})
}

func TestRefusedMove(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		servers := r.cluster(2, "a", "b", "c")
		s := servers[1]
		r.cloud.Refuse(http.StatusInternalServerError, "b") // the entry that is held stands, and one under another number is refused
		r.edit("n0", func(n *node) { n.labelled = false })
		r.wait(time.Hour)
		r.within(0, r.carries(s, 1, "a", "b", "c"), r.gauge("n1", "landb_node_suffix", 1), r.gauge("n1", "landb_node_in_sync", 0))
		r.atMost(20, "an hour of a refused move", r.cloud.Calls().Server(s).Writes())
		for _, post := range r.cloud.Calls().Server(s).AliasPosts() {
			if list := post.Metadata[aliasKey]; strings.Count(list, "--load-0-") != 3 && strings.Count(list, "--load-1-") != 3 {
				t.Errorf("the move was halved: %s", list)
			}
		}

		r.want("b", "c", "d")
		r.within(promptly, r.carries(s, 1, "a", "b", "c", "d"))
		r.within(r.settings.delay+promptly, r.carries(s, 1, "b", "c", "d"))
		r.cloud.Accept("b")
		r.within(afterRefusal, r.carries(s, 0, "b", "c", "d"), r.holds("n1", 0))
	})
}

func TestSetsAndAliasesFailApart(t *testing.T) {
	for name, fault := range map[string]standin.Fault{"500": standin.InternalError(), "503": standin.ProxyError(http.StatusServiceUnavailable)} {
		t.Run("aliases get "+name, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				s := r.cluster(1, "a")[0]
				r.cloud.Inject(standin.Always(standin.Call.IsAliasPost, fault))
				r.want("a", "b")
				r.wait(10 * time.Minute)
				r.edit("n0", func(n *node) { n.sets = "WEB" })
				r.within(time.Second, r.hasKey(s, setKey, "WEB"))
			})
		})
		t.Run("sets get "+name, func(t *testing.T) {
			story(t, func(_ *testing.T, r *rig) {
				s := r.cluster(1, "a")[0]
				mend := r.cloud.Inject(standin.Always(func(c standin.Call) bool { return c.Metadata[setKey] != "" }, fault))
				r.edit("n0", func(n *node) { n.sets = "WEB" })
				r.wait(10 * time.Minute)
				r.atMost(20, "ten minutes of a failing set", r.cloud.Calls().Writes())
				r.want("a", "b")
				r.within(time.Second, r.carries(s, 0, "a", "b"))
				mend()
				r.within(map[string]time.Duration{"500": afterRefusal, "503": afterOutage}[name], r.hasKey(s, setKey, "WEB"))
			})
		})
	}
}
