package agent

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/plan"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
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
	// kind is Warning unless given. With no event there is only the log line.
	kind, message string
	event         reason.Event
}

type noticeKey struct {
	object     source.Object
	event      reason.Event
	log, about string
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
func onNode(s plan.Status, kind string, event reason.Event, log, about, message string) notice {
	return notice{about: about, log: log, values: []any{"detail", message}, object: s.Result.Node.Object(), kind: kind, event: event, message: message}
}

func skipped(s plan.Status) (notices []notice) {
	for _, skip := range s.Result.Skipped(s.Target) {
		notices = append(notices, notice{
			about: skip.String(), object: skip.Object, event: cmp.Or(skip.Reason.Event(), reason.InvalidName.Event()), message: skip.String(),
			log: "Skipping part of the Node's settings", values: []any{"value", skip.Escaped(), "reason", skip.Reason, "remedy", skip.Reason.Remedy()},
		})
	}
	return notices
}

func standing(s plan.Status) (notices []notice) {
	for _, n := range s.Result.Report.Notices(s.Result.Node.Name) {
		notices = append(notices, onNode(s, n.Type, n.Event, n.Log, n.About, n.Message))
	}
	switch policy := s.State.Policy(); s.Result.FailsEverywhere {
	case placement.Controller:
		notices = append(notices, onNode(s, "", "IngressServiceIgnored", "Ignoring --ingress-service", "",
			fmt.Sprintf("No Ready ingress node of this pool has a ready endpoint of %s, so --ingress-service is ignored; check the name and the controller's pods", policy.IngressServices)))
	case placement.Ports:
		notices = append(notices, onNode(s, "", "ServingPortsIgnored", "Ignoring --serving-ports", "",
			fmt.Sprintf("No Ready ingress node of this pool listens on the ports %v, so they are ignored; check the controller's pods, or set --serving-ports or --ingress-service", policy.ServingPorts)))
	default:
	}
	return notices
}

func waiting(s plan.Status) (notices []notice) {
	for _, r := range s.Result.Report.Removals {
		if r.Fate == placement.Wait && r.Reason != reason.Kept && r.Reason != reason.WithdrawalBlocked { // those are said of the node
			values := []any{"names", landb.Abridge(r.Names), "reason", r.Cause, "until", r.Reason.Cause()}
			if !r.Until.IsZero() {
				values[len(values)-1] = r.Until.UTC().Format(time.RFC3339)
			}
			if len(r.Sets) > 0 {
				values[0], values[1] = "sets", landb.Abridge(r.Sets)
			}
			notices = append(notices, notice{about: fmt.Sprint(values[2:]...), log: "Keeping names for now", values: values})
		}
	}
	return notices
}

// askers returns the objects to tell about a name. The Node stands for its own names.
func askers(s plan.Status, name landb.Name) []source.Object {
	if objects := s.State.Askers(name); len(objects) > 0 && s.Result.Node.Ingress {
		return objects
	}
	return []source.Object{s.Result.Node.Object()}
}

// refused blames a name only once LANDB has taken some other write.
func refused(s plan.Status) (notices []notice) {
	advice := map[claim.Refusals]string{
		"":                 "It is retried; if that does not help, check that no other device has the name, or choose another",
		claim.TakesNoWrite: "LANDB takes no write there at all, so the name need not be at fault. It is retried",
		claim.Inconclusive: "Either LANDB takes no write there, or another device has the name. It is retried",
	}
	for _, name := range s.Report.Refused {
		notices = append(notices, notice{about: string(name), log: "Setting aside a name that LANDB refused", values: []any{"server", s.Server, "alias", name}})
		for _, object := range askers(s, name) {
			for shows, text := range advice {
				notices = append(notices, notice{
					about: string(name) + " " + string(shows), notYet: s.Probing || shows != s.Report.Refusals, object: object, event: "AliasRefused",
					message: fmt.Sprintf("LANDB refused %s on node %s. %s", name.Host(), s.Result.Node.Name, text),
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
		notice{object: s.Result.Node.Object(), event: "SyncFailed", message: fmt.Sprintf("The server's metadata is full, which leaves out %s; %s", landb.Abridge(over), remedy)})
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
			about: names, object: object, event: "AliasOverQuota",
			message: fmt.Sprintf("The metadata quota of node %s leaves out %s; ask the cluster's operator to %s", s.Result.Node.Name, names, remedy),
		})
	}
	return notices
}
