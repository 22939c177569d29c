package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/preview"
	"landb-alias-agent/agent/reason"
)

// Placement is one name on a server that carries it, should, or is in its pool.
type Placement struct {
	Node       string        `json:"node"`
	ServerID   nova.ServerID `json:"serverID"`
	ServerName string        `json:"serverName"`
	Wanted     []string      `json:"wanted"`
	Current    []string      `json:"current"`
	// Reason is set if something is wrong, and State if a rule applies. Message has the cause of either.
	Reason  State  `json:"reason"`
	State   State  `json:"state,omitempty"`
	Message string `json:"message,omitempty"`
	// NotServing says why the name does not answer on a server that carries it.
	NotServing string `json:"notServing,omitempty"`

	server   *server
	fault    reason.Reason
	decision placement.Decision
	lapsed   bool
	// until is when a delay ends. A held name has no such time.
	until time.Time
}

func (p Placement) belongs() bool { return len(p.Wanted) > 0 }

func (p Placement) carries() bool { return len(p.Current) > 0 }

func (c *Cluster) placements(name landb.Name) []Placement {
	placements := []Placement{}
	for _, s := range c.servers {
		if _, has := s.report.Find(name); has || (s.Node.Ingress || len(s.Node.Aliases) > 0) && (s.IsOwn(name) || c.State.InPool(s.Node, name)) {
			if p := c.place(s, name); p.belongs() || has || s.Node.Ready && p.State != "" {
				placements = append(placements, p)
			}
		}
	}
	return placements
}

// place says how a name stands on a server. Under whatever number that has it, the name is in DNS.
func (c *Cluster) place(s *server, name landb.Name) Placement {
	d, has := s.report.Find(name)
	p := Placement{Node: s.Node.Name, ServerID: s.id, ServerName: s.name, Wanted: []string{}, Current: []string{}, server: s, decision: d}
	own := preview.Named(s.own(), name)
	view := placement.View{Belongs: has && d.Fate != placement.Remove || len(own) > 0 && s.Node.Ready}
	switch {
	case s.Node.Deleted:
		view = placement.View{Cause: reason.Forgotten.Cause(), Lapsed: true}
	case len(own) == 0 && d.Form == placement.Shared && c.State.Admitted(name):
		view = s.view(name)
	case !s.Node.Ready:
		view.Cause, view.Lapsed = s.view(name).Cause, true
	case s.Node.Withdrawal(desired.HasNetwork) != nil:
		view.Cause, view.Lapsed = placement.Network.Cause(), true
	}
	entries := own
	if len(own) == 0 {
		if entries = []landb.Entry{{Name: name, Suffix: s.number}}; d.Form != placement.Shared {
			entries[0].Suffix = landb.NoSuffix // a report does not tell
		}
	}
	if has {
		if p.Current, p.NotServing, p.lapsed = landb.Texts(entries), view.Cause, view.Lapsed; s.reading != nil {
			p.Current = landb.Texts(preview.Named(s.reading.Has, name))
		}
	}
	if view.Belongs {
		if p.Wanted = landb.Texts(entries); has && len(own) == 0 && (!s.Numbered() || d.Form != placement.Shared) {
			p.Wanted = p.Current
		}
	}
	switch {
	case view.Belongs && !has:
		p.fault, p.Message = s.whyMissing(name)
	case has && !view.Belongs:
		p.fault, p.Message = reason.Stale, cmp.Or(s.stored.Error, d.Cause, view.Cause)
	case !s.Node.Ready && d.Fate != placement.Hold && d.Reason != reason.Delayed:
		p.State, p.Message = StateOf(reason.Kept), reason.Kept.Cause()
	case has && (d.Fate == placement.Wait || d.Fate == placement.Hold):
		stored, _ := s.stored.Placement.Find(name) // an end that is not stored moves with the clock
		if d.Until = stored.Until; d.Fate == placement.Wait {
			p.until = d.Until
		}
		p.State, p.Message = StateOf(d.Reason), Describe(d)
	case !has && c.lacksEndpoint(s.Node, name):
		p.State, p.Message = StateOf(reason.NoEndpoint), "the Service has no ready endpoint on the node"
	case !has && len(s.Node.Withdrawals) > 0:
		p.State, p.Message = StateOf(reason.Withdrawn), s.Node.Withdrawals[0].Cause
	case !has && view.Cause != "":
		p.State, p.Message = StateOf(reason.Withdrawn), view.Cause
	}
	p.Reason = StateOf(p.fault)
	return p
}

// lacksEndpoint reports whether every request of the node's pool follows a Service that has no ready endpoint there.
func (c *Cluster) lacksEndpoint(node desired.Node, name landb.Name) bool {
	for b := range c.State.Backends(node, name) {
		if ready, _ := c.State.Endpoint(node, b.Service); b.InPool && (b.Service.Name == "" || ready) {
			return false
		}
	}
	return true
}

func (s *server) whyMissing(name landb.Name) (reason.Reason, string) {
	r := s.stored
	// A report lists only the first names. With none left untried, the others belong to the list that is full.
	overflows := func(list []landb.Name) bool {
		longer := claim.Report{Refused: append(slices.Clip(list), landb.Name(strings.Repeat("x", landb.MaxValue)))}
		return r.Placement != nil && r.Placement.Untried == 0 && len(longer.Bounded().Refused) == len(list)
	}
	refused := cmp.Or(map[claim.Refusals]reason.Reason{claim.TakesNoWrite: reason.TakesNoWrite, claim.Inconclusive: reason.Inconclusive}[r.Refusals], reason.Refused)
	switch {
	case s.reading != nil && s.reading.Err != nil:
		return reason.ServerNotFound, s.reading.Err.Error()
	case slices.Contains(r.Refused, name):
		return refused, ""
	case s.reading != nil && len(preview.Named(s.reading.OverQuota, name)) > 0, s.reading == nil && (slices.Contains(r.OverQuota, name) || overflows(r.OverQuota)):
		return reason.OverQuota, ""
	case r.Refusals == claim.TakesNoWrite, overflows(r.Refused):
		return refused, ""
	case r.Error != "":
		return reason.SyncFailed, r.Error
	case s.unknown():
		return reason.Unknown, ""
	}
	return reason.Pending, ""
}

// Describe says why a name or set is to go, and what keeps it for now.
func Describe(d placement.Decision) string {
	rule := d.Reason.Cause()
	switch {
	case d.Fate == placement.Hold:
		rule = "held for approval, since " + rule
	case d.Reason == reason.Delayed && !d.Until.IsZero():
		rule = "it goes at " + d.Until.UTC().Format(time.RFC3339)
	}
	return strings.TrimPrefix(fmt.Sprintf("%s; %s", d.Cause, rule), "; ")
}
