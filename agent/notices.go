package agent

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/internal/plan"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/suffix"
)

// maxOverQuota bounds the objects that get an Event for a full server. They are the first in turn.
const maxOverQuota = 2000

// notice is a state that is worth a log line, an Event or both when it begins.
type notice struct {
	// about tells this notice from others of its kind.
	about string
	// notYet keeps a notice from being given, but not from counting as given if it was.
	notYet bool

	log    string
	values []any

	object source.Object
	// kind is Warning unless given. With no reason there is no Event.
	kind, reason, message string
}

type noticeKey struct {
	object             source.Object
	reason, log, about string
}

// notices returns all that holds of a status.
func notices(s plan.Status) []notice {
	if s.Preview != nil {
		values := append(landb.Compare(s.Have, s.Preview).LogValues(), "server", s.Server, "inSync", s.InSync, "overQuota", len(s.Report.OverQuota))
		return append(slices.Concat(skipped(s), standing(s), waiting(s)), notice{about: fmt.Sprint(values...), log: "Dry run: this is what would change", values: values})
	}
	return slices.Concat(skipped(s), standing(s), waiting(s), refused(s), overQuota(s))
}

// onNode returns a notice that says the same in the log and in an Event.
func onNode(s plan.Status, kind, reason, log, about, message string) notice {
	return notice{about: about, log: log, values: []any{"detail", message}, object: s.Want.Node.Object(), kind: kind, reason: reason, message: message}
}

func skipped(s plan.Status) (notices []notice) {
	for _, skip := range s.Want.Skipped(s.Target) {
		n := notice{
			about: skip.String(), object: skip.Object, reason: "HostSkipped", message: skip.String(),
			log: "Skipping part of the Node's settings", values: []any{"value", skip.Value, "reason", skip.Reason, "remedy", skip.Reason.Remedy()},
		}
		if skip.Reason == reason.SetsTooLong {
			n.reason = "SyncFailed"
		}
		notices = append(notices, n)
	}
	return notices
}

func standing(s plan.Status) (notices []notice) {
	inventory := s.Report.Inventory
	if s.Want.Standing == desired.Kept {
		return []notice{onNode(s, corev1.EventTypeNormal, "NodeKept", "Keeping the server as it is", "",
			"The node is not Ready, and keeps its aliases and sets under --not-ready-grace or --keep-last-ingress-node")}
	}
	if s.Want.IgnoresIngressService() {
		notices = append(notices, onNode(s, "", "IngressServiceIgnored", "Ignoring --ingress-service", "",
			fmt.Sprintf("No Ready ingress node of this pool has a ready endpoint of %s, so --ingress-service is ignored; check the name and the controller's pods",
				s.State.Policy().IngressServices)))
	}
	if blocked := inventory.Blocking(); inventory.Withdrawn() {
		notices = append(notices, onNode(s, corev1.EventTypeNormal, "NodeWithdrawn", "The node is withdrawn", "",
			fmt.Sprintf("The node has given up the shared names that are asked for (%s). DNS follows in about 15 minutes", inventory.Withdrawal.Cause())))
	} else if inventory.Withdrawal != "" {
		n := onNode(s, "", "WithdrawalBlocked", "The node cannot withdraw yet", "",
			fmt.Sprintf("The node should withdraw (%s), but keeps %s until another Ready ingress node has published them", inventory.Withdrawal.Cause(), landb.Abridge(blocked)))
		n.notYet = len(blocked) == 0
		notices = append(notices, n)
	}
	return notices
}

func waiting(s plan.Status) (notices []notice) {
	inventory := s.Report.Inventory
	if inventory.Hold != "" {
		notices = append(notices, onNode(s, "", "RemovalHeld", "Holding a removal", inventory.Hold, inventory.HoldMessage(s.Want.Node.Name)))
	}
	for _, r := range inventory.Removals {
		if !r.Due && (r.Wait == desired.Delayed || r.Wait == desired.EndpointGrace || r.Wait == desired.NoEndpoint) {
			until := r.Until.UTC().Format(time.RFC3339)
			if r.Wait == desired.NoEndpoint {
				until = "another node has published them"
			}
			notices = append(notices, notice{
				about: r.Cause + until, log: "Keeping names for now", values: []any{"names", landb.Abridge(r.Names), "reason", r.Cause, "until", until},
			})
		}
	}
	return notices
}

// askers returns the objects to tell about a name. The Node stands for its own names.
func askers(s plan.Status, name landb.Name) []source.Object {
	if objects := s.State.Askers(name); len(objects) > 0 && s.Want.Node.Ingress {
		return objects
	}
	return []source.Object{s.Want.Node.Object()}
}

// refused blames a name only once LANDB has taken some other write.
func refused(s plan.Status) (notices []notice) {
	advice := map[suffix.Refusals]string{
		"":                  "It is retried; if that does not help, check that no other device has the name, or choose another",
		suffix.TakesNoWrite: "LANDB takes no write there at all, so the name need not be at fault. It is retried",
		suffix.Inconclusive: "Either LANDB takes no write there, or another device has the name. It is retried",
	}
	for _, name := range s.Report.Refused {
		notices = append(notices, notice{about: string(name), log: "Setting aside a name that LANDB refused", values: []any{"server", s.Server, "alias", name}})
		for _, object := range askers(s, name) {
			for shows, text := range advice {
				notices = append(notices, notice{
					about: string(name) + " " + string(shows), notYet: s.Probing || shows != s.Report.Refusals, object: object, reason: "AliasRefused",
					message: fmt.Sprintf("LANDB refused %s on node %s. %s", name.Host(), s.Want.Node.Name, text),
				})
			}
		}
	}
	return notices
}

func overQuota(s plan.Status) (notices []notice) {
	if s.NoRoomToMove != nil {
		notices = append(notices, onNode(s, "", "SyncFailed", "Staying on the old number", s.NoRoomToMove.Error(), "The node keeps its old number: "+s.NoRoomToMove.Error()))
	}
	over := s.Report.OverQuota
	if len(over) == 0 {
		return notices
	}
	const remedy = "raise the metadata_items quota, or spread the names over node pools"
	notices = append(notices,
		notice{about: fmt.Sprint(len(over)), log: "Leaving out names that exceed the metadata quota", values: []any{"server", s.Server, "quota", s.Quota, "count", len(over), "names", landb.Abridge(over)}},
		notice{object: s.Want.Node.Object(), reason: "SyncFailed", message: fmt.Sprintf("The server's metadata is full, which leaves out %s; %s", landb.Abridge(over), remedy)})
	var objects []source.Object
	leftOut := map[source.Object][]landb.Name{}
	for i := 0; i < len(over) && len(objects) < maxOverQuota; i++ {
		for _, object := range askers(s, over[i]) {
			if leftOut[object] = append(leftOut[object], over[i]); len(leftOut[object]) == 1 {
				objects = append(objects, object)
			}
		}
	}
	for _, object := range objects {
		names := landb.Abridge(leftOut[object])
		notices = append(notices, notice{
			about: names, object: object, reason: "AliasOverQuota",
			message: fmt.Sprintf("The metadata quota of node %s leaves out %s; ask the cluster's operator to %s", s.Want.Node.Name, names, remedy),
		})
	}
	return notices
}
