package testbed

import "time"

// Agents run with the binary's defaults, but for these waits, which would be minutes.
const (
	RemovalDelay    = time.Second
	NotReadyGrace   = 2 * time.Second // lastTransitionTime is kept to the second, so up to one less
	NotServingGrace = 2 * time.Second
	DNSLag          = 2 * time.Second
)

var shortWaits = map[string]time.Duration{
	"LANDB_REMOVAL_DELAY":     RemovalDelay,
	"LANDB_NOT_READY_GRACE":   NotReadyGrace,
	"LANDB_NOT_SERVING_GRACE": NotServingGrace,
	"LANDB_DNS_LAG":           DNSLag,
}

// GuardsOff returns the variables that turn every guard off, and then overrides.
// It is for tests that are about that.
func GuardsOff(overrides ...string) []string {
	return append([]string{
		"LANDB_GUARD_REMOVALS=false", "LANDB_REMOVAL_DELAY=0", "LANDB_KEEP_LAST_INGRESS_NODE=false",
		"LANDB_NOT_READY_GRACE=0", "LANDB_WITHDRAW_ON=none", "LANDB_SERVING_PORTS=none",
	}, overrides...)
}
