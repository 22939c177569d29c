package leader

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/suffix"
)

// challengeAfter lets a live agent release its claim before the leader asks about it.
const challengeAfter = time.Second / 2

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
	abandoned: "node is no ingress node",
	forgotten: "server is marked by this cluster but is no Ready node's",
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
	// node is the name of the Node behind the finding, if there is one.
	node string
	// uid and since tell one occasion from the next.
	uid   types.UID
	since time.Time
}

// detector turns snapshots into findings, and reports each once. It does no I/O.
type detector struct {
	nodes    map[types.UID]nova.Locator
	reported map[finding]bool
	// current is the findings that held in the last snapshot, new or not.
	current []finding
	// offIngress has, for each claim of a Ready node that is no ingress node, when it was first seen so.
	offIngress map[types.UID]time.Time
}

// detect returns the new findings, those about claims first since ingress nodes
// wait for them, and the time at which a claim is to be challenged.
func (d *detector) detect(state *desired.State, snapshot cluster.Snapshot, now time.Time) (findings []finding, wake time.Time) {
	previous := *d
	*d = detector{nodes: map[types.UID]nova.Locator{}, reported: map[finding]bool{}, offIngress: map[types.UID]time.Time{}}
	report := func(f finding, found bool) {
		if found && !d.reported[f] {
			d.reported[f], d.current = true, append(d.current, f)
			if !previous.reported[f] {
				findings = append(findings, f)
			}
		}
	}
	for _, claim := range snapshot.Claims {
		node, exists := snapshot.Node(claim.Holder.Node)
		report(suspectClaim(state, claim, node, exists))
		if offIngress(node) {
			since, seen := previous.offIngress[claim.UID]
			if !seen {
				since = now
			}
			d.offIngress[claim.UID] = since
			due := since.Add(challengeAfter)
			report(finding{target{server: claim.Holder.Server}, abandoned, node.Name, claim.UID, since}, !now.Before(due))
			wake = backoff.Next(now, wake, due)
		}
	}
	for _, node := range snapshot.Nodes {
		d.nodes[node.UID] = node.Locator()
		delete(previous.nodes, node.UID)
		if state.Standing(node) == desired.Down {
			report(suspectNode(node.Locator(), finding{trigger: notReady, uid: node.UID, since: node.Since}))
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(previous.nodes)) {
		// This one does not stand: the server may go on to another life.
		if f, found := suspectNode(previous.nodes[uid], finding{trigger: deleted, uid: uid}); found {
			findings = append(findings, f)
		}
	}
	return findings, wake
}

func offIngress(node desired.Node) bool { return node.Ready && !node.Ingress }

func suspectClaim(state *desired.State, claim suffix.Claim, node desired.Node, exists bool) (finding, bool) {
	f := finding{target: target{server: claim.Holder.Server}, node: claim.Holder.Node, uid: claim.UID}
	id, _ := node.Locator().ID()
	switch {
	case !exists:
		f.trigger = deleted
	case state.Standing(node) == desired.Down:
		f.trigger, f.since = notReady, node.Since
	case id == "": // only a look-up can tell, and one for each Node and server is enough
		f.trigger, f.uid = replaced, node.UID
	case id != claim.Holder.Server:
		f.trigger = replaced
	}
	return f, f.trigger != ""
}

// suspectNode passes over a Node whose providerID is another cloud's.
func suspectNode(node nova.Locator, f finding) (finding, bool) {
	f.node = node.NodeName
	if node.ByName() {
		f.target.nodeName = node.NodeName
	}
	f.target.server, _ = node.ID()
	return f, f.target != target{}
}
