package nova

import (
	"errors"
	"fmt"
	"time"
)

// Kind says what a caller may conclude from a failure.
type Kind int

const (
	// Outage says nothing about the server or the request. A write may have been applied.
	Outage Kind = iota
	// Refused is Nova's 400, 404 or 500 to a POST, which is how LANDB turns a name down.
	Refused
	// Gone is Nova's own word that the server is not in this project and region.
	Gone
	// OverQuota means that the server may not hold so many metadata keys.
	OverQuota
	// NoServer means that no server matches a Locator.
	NoServer
	// Ambiguous means that several servers match a Locator.
	Ambiguous
	// Foreign means that a providerID is malformed, or of another cloud or region.
	Foreign
)

// Error is a failure of a known Kind. Those that this package returns read as
// one line, and hold no password, secret or token.
type Error struct {
	Kind       Kind
	RetryAfter time.Duration // zero unless the service asked for a pause
	Err        error

	status int  // of the answer; zero if there was none
	native bool // its body is an OpenStack service's, not a proxy's page
}

func (e *Error) Error() string { return fmt.Sprint(e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// KindOf returns the Kind of err, and Outage for an error that has none.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Outage
}

// RetryAfter returns the pause that the service asked for, at most 15 minutes, or zero.
func RetryAfter(err error) time.Duration {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.RetryAfter
	}
	return 0
}

func errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Err: fmt.Errorf(format, args...)}
}
