// Package sim runs the real agent and leader on a fake clock, against a cluster
// that is kept in memory.
//
// TestSimulation draws a cluster, its settings and a run of changes and faults
// from a seed. Most seeds have every guard on. An oracle that shares no code with
// the product judges every write as it lands: no wanted name loses its last copy,
// and nothing set by hand or held goes unapproved. Once the faults stop, each name
// must end on its best nodes with no further write, and status may exit 0 only if
// every name is served. TestNoticesPlantedFaults shows that these checks can fail.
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
