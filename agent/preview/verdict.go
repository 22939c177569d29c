package preview

import (
	"fmt"
	"maps"
	"slices"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
)

// Verdict is how a server stands in plan and release. It appears in JSON output.
type Verdict string

// The verdicts.
const (
	InSync     Verdict = "InSync"
	Changes    Verdict = "Changes"
	Incomplete Verdict = "Incomplete"
	Kept       Verdict = "Kept"
	Delayed    Verdict = "Delayed"
	Held       Verdict = "Held"
	Blocked    Verdict = "WithdrawalBlocked"
	Withdrawn  Verdict = "Withdrawn"
	NotOurs    Verdict = "NotOurs"
	Forgotten  Verdict = "Forgotten"
	Released   Verdict = "Released"
	Failed     Verdict = "Error"
)

// Verdict returns how the server stands, and why if that is not plain.
func (s Server) Verdict(quota int) (Verdict, string) {
	have, report := s.Metadata, s.Report
	switch {
	case s.Err != nil:
		return Failed, s.Err.Error()
	case s.Unclaimed:
		return Forgotten, "no Node has this server, and the leader leaves it, since another cluster may have the same --cluster-id"
	case s.Forgotten:
		return Forgotten, "no Node has this server any more"
	case s.NotOurs:
		return NotOurs, "the node is not Ready, and its server is another cluster's or another node's"
	case maps.Equal(have, s.After):
		return s.verdictIfUnchanged(quota)
	case !s.Node.Ready:
		return Changes, "the node is not Ready"
	case s.Foreign && s.After.Owner() != "" && have.Owner() != s.After.Owner():
		return Changes, fmt.Sprintf("taken over from cluster %s", have.Owner())
	case landb.Compare(have, s.After).String() == "":
		return Changes, "only the owner key, or the way that values are written, changes"
	}
	return Changes, report.Cause
}

func (s Server) verdictIfUnchanged(quota int) (Verdict, string) {
	waits := func(test func(reason.Reason) bool) bool {
		return slices.ContainsFunc(s.Report.Removals, func(r placement.Removal) bool { return r.Fate == placement.Wait && test(r.Reason) })
	}
	switch {
	case len(s.Holds()) > 0:
		return Held, ""
	case s.Report.State == reason.Kept:
		return Kept, s.Report.Cause
	case !s.CanMove(s.Metadata, s.Number, quota):
		return Incomplete, fmt.Sprintf("the metadata quota of %d keys has no room for the names under number %d; raise the metadata_items quota, or publish fewer names", quota, s.Number)
	case len(s.OverQuota) > 0, s.SetsTooLong():
		return Incomplete, "the server has no room for all that is asked for"
	case waits(func(why reason.Reason) bool { return why.Word() == string(Delayed) }):
		return Delayed, ""
	case waits(func(reason.Reason) bool { return true }):
		return Blocked, ""
	case s.Report.State == reason.Withdrawn:
		return Withdrawn, s.Report.Cause
	}
	return InSync, ""
}
