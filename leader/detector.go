package leader

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/placement"
)

// trigger is why a server is looked at. It is a metric's label.
type trigger string

const (
	notReady  trigger = "not_ready"
	deleted   trigger = "deleted"
	replaced  trigger = "replaced"
	abandoned trigger = "abandoned"
	forgotten trigger = "forgotten"
)

var causes = map[trigger]string{
	notReady:  "node is not Ready",
	deleted:   "Node was deleted",
	replaced:  "Node now has another server",
	abandoned: "the node's agent does not answer",
	forgotten: "server is marked by this cluster but is no Ready node's",
}

// absenceOf returns why the leader acts for a Node that exists.
func absenceOf(node desired.Node) trigger {
	if node.Ready {
		return abandoned
	}
	return notReady
}

// target is a server: known by its id, or else still to be found by a Node's name.
type target struct {
	server   nova.ServerID
	nodeName string
}

// finding is a suspicion drawn from the caches. A clean-up checks it before acting.
type finding struct {
	target  target
	trigger trigger
	// node is the name of the Node behind the finding, if there is one, and gone its last reading if it was deleted.
	node string
	gone *desired.Node
	// ping asks only whether the node's agent is there. Reread has the server read, whatever its report says.
	ping, reread bool
	// occasion tells one occasion from the next.
	occasion string
}

// sameKind reports whether one of two findings about a target says all that a clean-up needs.
func (f finding) sameKind(other finding) bool {
	return f.trigger == other.trigger && f.node == other.node && f.reread == other.reread && (f.gone == nil) == (other.gone == nil)
}

// detector turns rankings into findings, and reports each once. It does no I/O.
type detector struct {
	nodes    []desired.Node
	watched  map[types.UID]watched
	reported map[finding]bool
	// standing is the findings to go back over at each sweep.
	standing []finding
}

// detect returns the new findings, those about claims first since ingress nodes
// wait for them, and when time alone will bring more.
func (d *detector) detect(ranking *placement.Ranking, leases []claim.Lease) (findings []finding, wake time.Time) {
	previous, nodes := *d, ranking.State.Nodes()
	*d = detector{nodes: nodes, watched: map[types.UID]watched{}, reported: map[finding]bool{}}
	report := func(f finding, found bool) {
		if found && !d.reported[f] {
			if d.reported[f] = true; !previous.reported[f] {
				findings = append(findings, f)
			}
		}
	}
	byName := make(map[string]*desired.Node, len(nodes))
	for i := range nodes {
		byName[nodes[i].Name] = &nodes[i]
	}
	for _, lease := range leases {
		if f, found := suspectLease(lease, byName[lease.Holder.Node]); found {
			report(f, true)
			d.standing = append(d.standing, f)
		}
	}
	own, wake := claim.ByNode(nodes, leases), ranking.Expires
	for _, claiming := range []bool{true, false} {
		for _, node := range nodes {
			stored, _ := claim.Reporting(own[node.Name])
			if stored.IsClaim() != claiming || !needsWatching(node, own[node.Name]) {
				continue
			}
			w, f, due := previous.watched[node.UID].check(ranking, node, own[node.Name])
			d.watched[node.UID], wake = w, backoff.Next(ranking.Now, wake, due)
			report(f, f.trigger != "" && f.target != target{})
			f = finding{target: targetOf(node, stored), trigger: absenceOf(node), node: node.Name, reread: true}
			if (!node.Ready || stored.Pinged) && f.target != (target{}) {
				d.standing = append(d.standing, f)
			}
		}
	}
	for _, node := range previous.nodes {
		// This one does not stand: the server may go on to another life.
		if now := byName[node.Name]; now == nil || now.UID != node.UID {
			if t := targetOf(node, claim.Lease{}); t != (target{}) {
				findings = append(findings, finding{target: t, trigger: deleted, node: node.Name, gone: new(node)})
			}
		}
	}
	return findings, wake
}

func suspectLease(lease claim.Lease, node *desired.Node) (finding, bool) {
	f := finding{target: target{server: lease.Holder.Server}, trigger: replaced, node: lease.Holder.Node, occasion: string(lease.UID)}
	if node == nil {
		f.trigger = deleted
		return f, true
	}
	id, _ := node.Locator().ID()
	if id == "" { // only a look-up can tell, and one for each Node and server is enough
		f.occasion = string(node.UID)
	}
	return f, id != lease.Holder.Server && (lease.IsClaim() || lease.Holder.Server != "")
}

// targetOf returns none for a Node whose providerID is another cloud's.
func targetOf(node desired.Node, stored claim.Lease) target {
	if stored.Holder.Server != "" {
		return target{server: stored.Holder.Server}
	}
	if node.Locator().ByName() {
		return target{nodeName: node.Name}
	}
	id, _ := node.Locator().ID()
	return target{server: id}
}
