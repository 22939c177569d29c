package command

import (
	"fmt"
	"slices"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/suffix"
)

// departure is how far a node with the withdraw annotation has got, by its claim's report.
type departure struct {
	// obstacle is why the server is not known to have let go. It is empty once it has.
	obstacle string
	// names are the shared names that the report still shows, and that are still wanted.
	names []landb.Name
}

// judgeDeparture takes the node's own claims. It does no I/O.
func judgeDeparture(node desired.Node, claims []suffix.Claim) departure {
	if len(claims) == 0 && node.Ready && node.Ingress {
		return departure{obstacle: "it holds no claim, so nothing says what its server carries: check that its agent runs"}
	}
	for _, claim := range claims {
		if d := judgeReport(node, claim.Report); d.obstacle != "" {
			if claim.Report.Error != "" {
				d.obstacle += "; its agent's last error: " + claim.Report.Error
			}
			return d
		}
	}
	return departure{}
}

func judgeReport(node desired.Node, report suffix.Report) departure {
	i := report.Inventory
	if i == nil {
		return departure{obstacle: "its agent reports nothing, so it is not running or is too old to withdraw: start or upgrade it, or use the annotation " + source.ExcludeAnnotation}
	}
	d := departure{names: slices.Clone(i.Shared)}
	for _, removal := range i.Removals {
		if removal.Wait != desired.Delayed && removal.Wait != desired.Held && removal.Wait != "" {
			d.names = append(d.names, removal.Names...)
		}
	}
	switch blocked := append(i.Blocking(), i.Waiting(desired.LastCopy)...); {
	case i.Withdrawal == desired.Annotated && i.Withdrawn() && len(d.names) == 0:
	case !node.Ready:
		d.obstacle = "it is not Ready, and its server is kept as it is or cannot be cleared"
	case len(blocked) > 0 && i.Hold != "" && node.Ingress:
		d.obstacle = fmt.Sprintf("it has the last copy of %s, and a removal is held: the status command shows why, and how to approve it", landb.Abridge(blocked))
	case len(blocked) > 0 && (i.Withdrawal == desired.Annotated || !node.Ingress):
		d.obstacle = fmt.Sprintf("no other node that could take over has published %s: add or uncordon an ingress node", landb.Abridge(blocked))
	case i.Withdrawal != desired.Annotated:
		d.obstacle = "its agent has not acted on the annotation: check that it runs"
	default:
		d.obstacle = "its server still carries " + landb.Abridge(d.names)
	}
	return d
}

// sharedHosts returns each host that any node's report shows, sorted.
func sharedHosts(claims []suffix.Claim) []string {
	var hosts []string
	for _, claim := range claims {
		for _, name := range judgeReport(desired.Node{}, claim.Report).names {
			hosts = append(hosts, name.Host())
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
