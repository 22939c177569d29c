package publish

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// script runs a Publisher against a LANDB that refuses any POST holding one of the bad texts.
type script struct {
	*Publisher
	goal Goal
	bad  []string
	now  time.Time
}

func newScript(held string, current, target landb.Suffix, bad ...string) *script {
	s := &script{Publisher: New(), bad: bad, now: time.Unix(0, 0)}
	s.goal = Goal{Choice: suffix.Choice{Current: current, Target: target}, Have: landb.Metadata{}, Quota: 128, Owner: "c"}
	if held != "" {
		s.goal.Have["landb-alias"] = held
	}
	return s
}

// run wants the names for a while, and returns each write as its entries and its outcome.
func (s *script) run(d time.Duration, names string) (writes []string) {
	node := desired.Node{Name: "n", Ready: true, Ingress: true}
	var in desired.Inputs
	for name := range strings.FieldsSeq(names) {
		in.Requests = append(in.Requests, desired.Request{Host: name + ".cern.ch", Object: desired.Object{Kind: "Ingress"}})
	}
	s.goal.Want = desired.Policy{}.Decide(in, s.now).Want(node)
	for end := s.now.Add(d); s.now.Before(end); {
		step := s.Next(s.now, s.goal)
		if len(step.Calls) == 0 {
			if s.now = step.Wake; s.now.IsZero() || s.now.After(end) {
				s.now = end
			}
			continue
		}
		after := s.goal.Have.After(step.Calls...)
		write := strings.NewReplacer("--load-", "", "-", "").Replace(after["landb-alias"])
		var err error
		if slices.ContainsFunc(s.bad, func(bad string) bool { return strings.Contains(write, bad) }) {
			err, write = &nova.Error{Kind: nova.Refused, Err: errors.New("no")}, write+" refused"
		} else {
			s.goal.Have = after
		}
		s.Done(s.now, step, err)
		writes = append(writes, write)
	}
	return writes
}

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestDropsThenHalvesThenRetriesApart(t *testing.T) {
	s := newScript("k--load-0-,old--load-0-", 0, 0, "c")
	expect(t, "halving", s.run(6*time.Second, "a b c d k"),
		"a0,b0,c0,d0,k0 refused", "k0", "a0,b0,k0", "a0,b0,c0,k0 refused", "a0,b0,d0,k0")
	if got := fmt.Sprint(s.Refused()); got != "[c]" {
		t.Errorf("set aside: %s", got)
	}
	expect(t, "a healthy change", s.run(time.Second, "b c d e k"), "b0,d0,e0,k0")
	expect(t, "retries", s.run(20*time.Second, "b c d e k"), "b0,c0,d0,e0,k0 refused", "b0,c0,d0,e0,k0 refused")
	s.bad = nil
	expect(t, "once LANDB takes it", s.run(time.Hour, "b c d e k"), "b0,c0,d0,e0,k0")
}

func TestStaysAndFollowsWhileAMoveIsRefused(t *testing.T) {
	s := newScript("a--load-1-,b--load-1-", 1, 0, "a0")
	expect(t, "the move", s.run(3*time.Second, "a b c"), "a0,b0,c0 refused", "a0,b0 refused", "a1,b1,c1")
	expect(t, "a removal", s.run(time.Second, "a c"), "a1,c1")
	s.bad = nil
	expect(t, "the retry", s.run(time.Minute, "a c"), "a0,c0")
}

func TestProbesAloneDuringAnOutage(t *testing.T) {
	s := newScript("k--load-0-", 0, 0, "k")
	const names = "a b c d e f g h i j k l m n0 o p q"
	writes := s.run(time.Minute, names)
	expect(t, "after four refusals", writes[4:], slices.Repeat([]string{"k0 refused"}, 5)...)
	s.bad = nil
	if writes = s.run(time.Minute, names); len(writes) != 2 || len(s.goal.Have.Entries()) != 17 {
		t.Errorf("recovery took %q", writes)
	}
}
