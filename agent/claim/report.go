package claim

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
)

// Report is what a Lease's holder says of its server. It is how a restarted agent
// remembers, and how others know without a call to Nova.
type Report struct {
	// Refused and OverQuota are the first of the names that could not be published.
	// They have annotations of their own, and the rest is stored as JSON.
	Refused   []landb.Name `json:"-"`
	OverQuota []landb.Name `json:"-"`

	// Placement is nil in a claim of format 1, in one that was adopted for its node, and before the server has been read.
	Placement *placement.Report `json:"inventory,omitempty"`
	// Refusals says what the refusals show. It is empty if LANDB takes other writes, so that the names are at fault.
	Refusals Refusals `json:"refusals,omitempty"`
	// Error is why the holder's work on its server is failing.
	Error string `json:"error,omitempty"`
	// Uncertain is set from a write whose outcome is unknown until the server has been read again.
	Uncertain bool `json:"uncertain,omitempty"`
}

// Refusals qualifies a report's refused names.
type Refusals string

const (
	// TakesNoWrite means that LANDB refuses even what the server already holds.
	TakesNoWrite Refusals = "TakesNoWrite"
	// Inconclusive means that LANDB has taken no write since, so the names may not be at fault.
	Inconclusive Refusals = "Inconclusive"
)

// These keep a claim under 200 KiB. One that cannot be updated would block every write.
const (
	maxReported      = 200
	maxReportedBytes = 24 << 10
	maxRemovals      = 100
	maxJSON          = 144 << 10
)

// Bounded returns as much of the report as a claim carries. All that Nova's
// limits let an agent publish fits, so only a hand-set list is ever cut short.
func (r Report) Bounded() Report {
	r.Refused, r.OverQuota, r.Error = firstOf(r.Refused), firstOf(r.OverQuota), fmt.Sprintf("%.500s", r.Error)
	if r.Placement == nil {
		return r
	}
	r.Placement = new(*r.Placement)
	if r.Placement.Removals = slices.Clone(r.Placement.Removals); len(r.Placement.Removals) <= maxRemovals && len(r.JSON()) <= maxJSON {
		return r
	}
	if r.Placement.Removals = mergeRemovals(r.Placement.Removals); len(r.JSON()) > maxJSON {
		r.Placement.Checks = maps.Clone(r.Placement.Checks)
		maps.DeleteFunc(r.Placement.Checks, func(c placement.Check, _ placement.Health) bool { return c.IsEndpoint() })
	}
	for i := r.Placement; len(r.JSON()) > maxJSON; {
		i.Shared, i.Own = i.Shared[:len(i.Shared)/2], i.Own[:len(i.Own)/2]
		for j, removal := range i.Removals {
			i.Removals[j].Names = removal.Names[:len(removal.Names)/2]
		}
		if len(i.Names(func(placement.Decision) bool { return true })) == 0 {
			break
		}
	}
	return r
}

func firstOf(names []landb.Name) []landb.Name {
	size := 0
	for i, name := range names {
		if size += len(name) + 1; i == maxReported || size > maxReportedBytes {
			return names[:i]
		}
	}
	return names
}

// mergeRemovals drops the causes and gives names that wait alike the latest end, which shortens no wait.
func mergeRemovals(removals []placement.Removal) []placement.Removal {
	var merged []placement.Removal
	for _, r := range removals {
		kind := func(r placement.Removal) placement.Decision {
			return placement.Decision{Fate: r.Fate, Form: r.Form, Reason: r.Reason, Hold: r.Hold, Approved: r.Approved}
		}
		i := slices.IndexFunc(merged, func(m placement.Removal) bool { return kind(m) == kind(r) })
		if i < 0 {
			i, merged = len(merged), append(merged, placement.Removal{Decision: kind(r)})
		}
		merged[i].Sets = append(merged[i].Sets, r.Sets...)
		if merged[i].Names = append(merged[i].Names, r.Names...); r.Until.After(merged[i].Until) {
			merged[i].Until = r.Until
		}
	}
	for _, m := range merged {
		slices.Sort(m.Names)
	}
	return merged
}

// Equal reports whether two reports are stored alike.
func (r Report) Equal(other Report) bool { return maps.Equal(r.annotations(), other.annotations()) }

// JSON returns the stored form of all but the refused names and those over quota.
func (r Report) JSON() string {
	text, _ := json.Marshal(r) // nothing in a report can fail to encode
	return string(text)
}

func (r Report) annotations() map[string]string {
	annotations := map[string]string{}
	if text := r.JSON(); text != "{}" {
		annotations[reportAnnotation] = text
	}
	for key, names := range map[string][]landb.Name{refusedAnnotation: r.Refused, overQuotaAnnotation: r.OverQuota} {
		for _, name := range names {
			annotations[key] = strings.TrimPrefix(annotations[key]+","+string(name), ",")
		}
	}
	return annotations
}

// readReport takes JSON that it cannot read for none, so that only the server counts.
func readReport(annotations map[string]string) Report {
	var r Report
	if json.Unmarshal([]byte(annotations[reportAnnotation]), &r) != nil {
		r = Report{}
	}
	for key, names := range map[string]*[]landb.Name{refusedAnnotation: &r.Refused, overQuotaAnnotation: &r.OverQuota} {
		for _, name := range strings.FieldsFunc(annotations[key], func(r rune) bool { return r == ',' }) {
			*names = append(*names, landb.Name(name))
		}
	}
	return r
}
