package suffix

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
)

// Report is what a claim's holder says of its server. It is how a restarted agent
// remembers, and how others know without a call to Nova.
type Report struct {
	// Refused and OverQuota are the first of the names that could not be published.
	// They have annotations of their own, and the rest is stored as JSON.
	Refused   []landb.Name `json:"-"`
	OverQuota []landb.Name `json:"-"`

	// Inventory is nil in the claim of an older agent, and in one that was adopted for its node.
	Inventory *desired.Inventory `json:"inventory,omitempty"`
	// Refusals says what the refusals show. It is empty if LANDB takes other writes, so that the names are at fault.
	Refusals Refusals `json:"refusals,omitempty"`
	// Error is why the holder's work on its server is failing.
	Error string `json:"error,omitempty"`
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
	if r.Inventory == nil {
		return r
	}
	r.Inventory = new(*r.Inventory)
	if r.Inventory.Removals = slices.Clone(r.Inventory.Removals); len(r.Inventory.Removals) > maxRemovals || len(r.encode()) > maxJSON {
		r.Inventory.Removals = mergeRemovals(r.Inventory.Removals)
	}
	for i := r.Inventory; len(r.encode()) > maxJSON; {
		i.Shared, i.Own = i.Shared[:len(i.Shared)/2], i.Own[:len(i.Own)/2]
		for j, removal := range i.Removals {
			i.Removals[j].Names = removal.Names[:len(removal.Names)/2]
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
func mergeRemovals(removals []desired.Removal) []desired.Removal {
	var merged []desired.Removal
	for _, r := range removals {
		kind := func(r desired.Removal) desired.Terms {
			return desired.Terms{Form: r.Form, Wait: r.Wait, Approved: r.Approved, Due: r.Due}
		}
		i := slices.IndexFunc(merged, func(m desired.Removal) bool { return kind(m) == kind(r) })
		if i < 0 {
			i, merged = len(merged), append(merged, desired.Removal{Terms: kind(r)})
		}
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

func (r Report) encode() string {
	text, _ := json.Marshal(r) // nothing in a report can fail to encode
	return string(text)
}

func (r Report) annotations() map[string]string {
	annotations := map[string]string{}
	if text := r.encode(); text != "{}" {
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
		for _, name := range landb.SplitList(annotations[key]) {
			*names = append(*names, landb.Name(name))
		}
	}
	return r
}

// Of returns a Node's claims, less those of a server that it no longer has.
func Of(node desired.Node, claims []Claim) []Claim {
	id, given := node.Locator().ID()
	var own []Claim
	for _, c := range claims {
		if c.Holder.Node == node.Name && (!given || c.Holder.Server == id) {
			own = append(own, c)
		}
	}
	return own
}

// Inventories returns what each of the nodes that holds a claim reports: nil for one that reports nothing.
func Inventories(nodes []desired.Node, claims []Claim) map[string]*desired.Inventory {
	byNode := map[string][]Claim{}
	for _, c := range claims {
		byNode[c.Holder.Node] = append(byNode[c.Holder.Node], c)
	}
	inventories := map[string]*desired.Inventory{}
	for _, node := range nodes {
		if len(byNode[node.Name]) == 0 {
			continue
		}
		for _, c := range Of(node, byNode[node.Name]) {
			if inventories[node.Name] == nil {
				inventories[node.Name] = c.Report.Inventory
			}
		}
	}
	return inventories
}
