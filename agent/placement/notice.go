package placement

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
)

// Notice is a state of a node that is worth an Event when it begins.
type Notice struct {
	Type  string
	Event reason.Event
	// About tells the notice from others with its Event.
	About string
	// Log is the message of the log line, and Message that of the Event.
	Log, Message string
}

// Notices returns those that hold of a node by its report. Its agent gives them, or the leader in its place.
func (r *Report) Notices(node string) (notices []Notice) {
	if r == nil {
		return nil
	}
	switch event := r.State.Event(); r.State {
	case reason.Kept:
		notices = append(notices, Notice{corev1.EventTypeNormal, event, r.Cause, "Keeping the server as it is", "Keeping the aliases and sets: " + r.Cause})
	case reason.Withdrawn:
		notices = append(notices, Notice{corev1.EventTypeNormal, event, "", "The node is withdrawn",
			fmt.Sprintf("The node carries no shared name (%s). DNS follows in about 15 minutes", r.Cause)})
	case reason.WithdrawalBlocked:
		blocked := r.Names(func(d Decision) bool { return d.Form == Shared && d.Fate != Remove })
		notices = append(notices, Notice{corev1.EventTypeWarning, event, "", "The node cannot withdraw yet",
			fmt.Sprintf("The node should withdraw (%s), but keeps %s until a better node has them; %s", r.Cause, landb.Abridge(blocked), r.State.Remedy())})
	default:
	}
	for _, hold := range r.Holds() {
		notices = append(notices, Notice{corev1.EventTypeWarning, hold.Reasons[0].Event(), hold.ID, "Holding a removal", hold.Message(node)})
	}
	return notices
}
