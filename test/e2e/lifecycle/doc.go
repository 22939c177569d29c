// Package lifecycle tests the real binary through a cluster's life, on a real
// API server and under the shipped manifests.
//
// No test waits a fixed time to show that nothing happened. It waits for a later
// effect, or for the agent to end, and then looks at the calls.
package lifecycle
