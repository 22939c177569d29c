package source

import (
	"fmt"

	"landb-alias-agent/agent/reason"
)

// Skip is a host, or a value of an annotation, that was left out.
type Skip struct {
	Value  string
	Object Object
	Reason reason.Reason
}

// Quiet reports whether the skip is a matter of course. On a Node none is,
// since its annotations are meant for this program alone.
func (s Skip) Quiet() bool { return s.Reason.Event() == "" && s.Object.Kind != NodeKind }

// Escaped returns the start of the value for a log line. The text format would print one with a line end as it is.
func (s Skip) Escaped() string {
	quoted := fmt.Sprintf("%.300q", s.Value)
	return quoted[1 : len(quoted)-1]
}

// String returns a message for the user, with the remedy.
func (s Skip) String() string {
	return fmt.Sprintf("Skipped %.300q: %s; %s", s.Value, s.Reason.Cause(), s.Reason.Remedy())
}
