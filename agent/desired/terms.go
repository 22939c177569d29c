package desired

// Unasked reports whether no object is known to have asked for the names, as with those that were set by hand.
func (t Terms) Unasked() bool { return t.Cause == unaskedCause }
