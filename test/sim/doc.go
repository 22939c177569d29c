// Package sim runs the real agent and leader on a fake clock, against a cluster
// that is kept in memory.
//
// TestSimulation draws a cluster, its settings and a run of changes and faults
// from a seed. It judges every write as it lands, and the state that is reached
// once the faults stop:
//
//	go test ./test/sim -run TestSimulation -seeds=10000   # many seeds
//	go test ./test/sim -run TestSimulation -seed=42 -v    # one, with its trace and the agents' logs
//
// TestDrill prints the minutes of traffic that maintenance, slips and runbooks cost,
// behind a DNS that follows 15 minutes late or is rebuilt in batches.
//
// The other tests each play one story, with the real Nova client and the
// OpenStack stand-in, that would take too long in real time.
package sim
