package testbed

// Guarded returns the variables of the guarded overlay, and then overrides.
func Guarded(overrides ...string) []string {
	return append([]string{
		"LANDB_GUARD_REMOVALS=true", "LANDB_KEEP_LAST_INGRESS_NODE=true", "LANDB_NOT_READY_GRACE=2m",
		"LANDB_WITHDRAW_ON=cordon,exclude-label,deletion,network-unavailable",
	}, overrides...)
}
