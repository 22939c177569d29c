package landb

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func forSeeds(t *testing.T, check func(*rand.Rand) error) {
	t.Helper()
	for seed := range uint64(200) {
		if err := check(rand.New(rand.NewPCG(seed, 0))); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

// someEntries draws from one pool, so that two draws overlap.
func someEntries(r *rand.Rand) []Entry {
	var list []Entry
	for range r.IntN(60) {
		n := r.IntN(80)
		list = append(list, Entry{Name(fmt.Sprint(strings.Repeat("x", n*n%61), n)), Suffix(n%4 - 1)})
	}
	return Sorted(list)
}

// byHand spreads entries over keys as a person might.
func byHand(r *rand.Rand, list []Entry) Metadata {
	m := Metadata{"landb-description": "theirs", "LANDB-ALIAS2": "theirs"}
	for _, i := range r.Perm(len(list)) {
		key := aliasKey + []string{"", "2", "3", "7", "-old", "2 "}[r.IntN(6)]
		m[key] += []func(string) string{strings.ToUpper, strings.ToLower}[r.IntN(2)](list[i].String()) + []string{",", " , "}[r.IntN(2)]
	}
	return m
}

func TestPackingRoundTrips(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) error {
		list := someEntries(r)
		packed := pack(list)
		for key, value := range packed {
			if value == "" || len(value) > MaxValue {
				return fmt.Errorf("%s has %d characters", key, len(value))
			}
		}
		if got := packed.Entries(); !slices.Equal(got, list) {
			return fmt.Errorf("packed %v, read %v", list, got)
		}
		if calls := byHand(r, list).AliasCalls(list, owner); len(calls) > 0 {
			return fmt.Errorf("the right entries were rewritten: %v", calls)
		}
		return nil
	})
}

func TestAChangeCanBeCutShortAnywhere(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) error {
		before, want := byHand(r, someEntries(r)), someEntries(r)
		kept := Without(want, Without(want, before.Entries()))
		calls := before.AliasCalls(want, owner)
		for n := range len(calls) + 1 {
			cut := before.After(calls[:n]...)
			if lost := Without(kept, cut.Entries()); len(lost) > 0 {
				return fmt.Errorf("%v lost after %d calls", lost, n)
			}
			if got := cut.After(cut.AliasCalls(want, owner)...).Entries(); !slices.Equal(got, want) {
				return fmt.Errorf("resuming after %d calls gives %v, want %v", n, got, want)
			}
		}
		after := before.After(calls...)
		for _, m := range []Metadata{before, after} {
			maps.DeleteFunc(m, func(key, _ string) bool { return isOwned(key) })
		}
		if !maps.Equal(before, after) {
			return fmt.Errorf("others' keys went from %q to %q", before, after)
		}
		return nil
	})
}

func TestFitLeavesRoomAndSettles(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) error {
		have, quota := Metadata{"landb-description": "theirs"}, 3+r.IntN(8)
		fitting, over := have.Fit(nil, someEntries(r), quota)
		have = have.After(have.AliasCalls(fitting, owner)...)
		if full := have.After(have.SetCalls([]string{"A"}, owner)...); len(full) > quota {
			return fmt.Errorf("%d keys under a quota of %d", len(full), quota)
		}
		if len(over) > 0 && len(pack(append(slices.Clip(fitting), over[0])))+3 <= quota {
			return fmt.Errorf("%v was left out, but fits", over[0])
		}
		if more, _ := have.Fit(fitting, over, quota); len(more) > 0 {
			return fmt.Errorf("asking again adds %v", more)
		}
		return nil
	})
}

func TestFitKeepsARequestUnderNovasSizeLimit(t *testing.T) {
	var many []Entry
	for i := range 2 * maxKeys {
		many = append(many, Entry{Name(fmt.Sprintf("%0250d", i)), NoSuffix})
	}
	if fitting, _ := (Metadata{}).Fit(nil, many, 1<<30); len(fitting) != maxKeys {
		t.Errorf("%d keys fit, want %d", len(fitting), maxKeys)
	}
}
