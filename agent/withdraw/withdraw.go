// Package withdraw judges an operator's withdrawal of nodes: whether it may begin, and
// when their machines can be stopped. It goes by the agents' reports, and does no I/O.
package withdraw

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
)

// Facts is one reading of the cluster. It needs every Lease, and the Nodes that are withdrawn or hold a claim.
// Without the sources, a name holds a node up whether or not its Service has an endpoint there.
type Facts struct {
	cluster.Snapshot
	Policy desired.Policy
	// Now is by the caller's clock, and APINow by the API server's.
	Now, APINow time.Time
}

// Withdrawal is one of some nodes, and how far it has got.
type Withdrawal struct {
	Nodes []string
	// All is set if the names go to another cluster.
	All bool

	// letGo has, for each node that is known to have, when its server let go; zero if DNS does not lead there.
	letGo map[string]time.Time
}

// Progress is how a withdrawal stands.
type Progress struct {
	// Obstacle is why some server is not known to have let go. It is empty once all have.
	Obstacle string
	// CameBack is set if that is because names have returned, or the annotation has gone.
	CameBack bool
	// Until is when DNS stops leading to the last of the nodes, by the caller's clock. It is zero if it leads to none.
	Until time.Time
	// Stranded has the names that hold nothing up, and will point at a stopped machine.
	Stranded []Stranded
	// Kept is set if a server keeps a shared name for want of a better node. Only then, or if names came back, do the sources matter.
	Kept bool
}

// Stranded is a name that stays on a withdrawn node.
type Stranded struct {
	Node  string     `json:"node"`
	Name  landb.Name `json:"name"`
	Cause string     `json:"cause"`
}

// Observe takes in a reading that was made after the Nodes were annotated.
func (w Withdrawal) Observe(f Facts) (Withdrawal, Progress) {
	for _, node := range f.Nodes {
		if w.All && node.Ingress && !slices.Contains(w.Nodes, node.Name) {
			return w, Progress{Obstacle: node.Name + " has become an ingress node meanwhile, and takes the names; run this again", CameBack: true}
		}
	}
	var p Progress
	state := f.Policy.Decide(f.Inputs)
	w.letGo = maps.Collect(maps.All(w.letGo))
	for _, name := range w.Nodes {
		node, exists := f.Node(name)
		if !exists { // its claim stays until its server is clear
			node = desired.Node{Name: name, Deleted: true}
		}
		d := depart(state, node, claim.Of(node, f.Leases))
		p.Stranded, p.Kept = append(p.Stranded, d.stranded...), p.Kept || d.kept
		earlier, hadLetGo := w.letGo[name]
		switch {
		case node.Ingress && (node.Withdrawal(desired.IsStaying) != desired.Annotated || w.All && !node.WithdrawAlways):
			return w, Progress{Obstacle: "someone has removed the annotation from " + name, CameBack: true}
		case hadLetGo && len(d.names) > 0:
			return w, Progress{Obstacle: fmt.Sprintf("%s came back to %s", landb.Abridge(d.names), name), CameBack: true}
		case d.obstacle != "":
			p.Obstacle = cmp.Or(p.Obstacle, name+": "+d.obstacle)
			continue
		case !d.lastShared.IsZero(): // the API server's times are cut to the second
			w.letGo[name] = f.Now.Add(-max(d.lease.Age(d.lastShared, f.APINow)-time.Second, 0))
		case earlier.IsZero() && (node.Ingress || d.lease.IsClaim() || node.Deleted):
			w.letGo[name] = f.Now
		default:
			w.letGo[name] = earlier
		}
		if end := w.letGo[name].Add(f.Policy.DNSLag); !w.letGo[name].IsZero() && end.After(p.Until) {
			p.Until = end
		}
	}
	return w, p
}

// departure is what a node's Leases show.
type departure struct {
	obstacle string
	// names are the shared names that hold the node up.
	names    []landb.Name
	stranded []Stranded
	kept     bool
	// lease has the report, and lastShared is that report's time.
	lease      claim.Lease
	lastShared time.Time
}

// depart asks every Lease of the node, since one that moves has two claims.
func depart(state *desired.State, node desired.Node, own []claim.Lease) (d departure) {
	d.lease, _ = claim.Reporting(own)
	if node.Ready && node.Ingress && !d.lease.IsClaim() {
		d.obstacle = "it holds no claim, so nothing says what its server carries; check that its agent runs"
	}
	if report := d.lease.Report.Placement; report != nil {
		_, d.stranded = sortOut(state, node, report)
		d.lastShared, d.kept = report.LastShared, report.KeepsShared()
	}
	for _, l := range own {
		names, _ := sortOut(state, node, l.Report.Placement)
		if why := obstacle(node, l, names); why != "" {
			if d.obstacle, d.names = why, names; l.Report.Error != "" {
				d.obstacle += "; its agent's last error: " + l.Report.Error
			}
			break
		}
	}
	return d
}

func obstacle(node desired.Node, l claim.Lease, names []landb.Name) string {
	r := l.Report.Placement
	kept := slices.DeleteFunc(slices.Clone(names), func(name landb.Name) bool { return !r.Has(name) })
	switch {
	case l.Report.Uncertain:
		return "the outcome of a write to its server is unknown"
	case r == nil:
		return "nothing reports what its server carries; check that its agent runs"
	// An agent answers a ping before it writes, so under one that stands the report is current.
	case node.Ready && node.Ingress && r.Withdrawal != desired.Annotated.Name && (!l.Pinged || len(kept) > 0):
		return "its agent has not acted on the annotation; check that it runs"
	case len(kept) > 0 && !node.Ready:
		return "it is not Ready, and keeps " + landb.Abridge(kept)
	case len(kept) > 0 && len(r.Holds()) > 0:
		return fmt.Sprintf("it has the last copy of %s, and a removal is held; the approve command shows it", landb.Abridge(kept))
	case len(kept) > 0:
		return fmt.Sprintf("no other node that could take over has published %s; add or uncordon an ingress node", landb.Abridge(kept))
	case len(names) > 0:
		return "its server still carries " + landb.Abridge(names)
	case r.Untried > 0 && node.Ingress:
		return "its agent is about to add names"
	}
	return ""
}

// sortOut parts a server's names into those that stopping the machine would harm, and those that stay without holding it up.
func sortOut(state *desired.State, node desired.Node, r *placement.Report) (harmed []landb.Name, stranded []Stranded) {
	for _, name := range r.Names(func(placement.Decision) bool { return true }) {
		var cause string
		d, _ := r.Find(name)
		switch {
		case d.Form == placement.Own:
			cause = "it is the node's own host, or pinned to it"
		case d.Form != placement.Shared:
			cause = "it was set by hand"
		case d.Reason == reason.Delayed:
			cause = "nothing asks for it any more"
		case lacksEndpoint(state, node, name):
			cause = "its Service has no ready endpoint on the node"
		default:
			harmed = append(harmed, name)
			continue
		}
		if d.Fate != placement.Remove {
			stranded = append(stranded, Stranded{node.Name, name, cause})
		}
	}
	return harmed, stranded
}

// lacksEndpoint reports whether a name answers only on its Service's endpoints, and the node is known to have none.
func lacksEndpoint(state *desired.State, node desired.Node, name landb.Name) bool {
	for b := range state.Backends(node, name) {
		if ready, known := state.Endpoint(node, b.Service); b.Service.Name == "" || ready || !known {
			return false
		}
	}
	return state.Admitted(name)
}
