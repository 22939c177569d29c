package main

import (
	"os"
	"runtime/debug"
)

func init() {
	// The manifests set GOMEMLIMIT to the container's whole limit, since the downward
	// API cannot give a part of it. Go counts neither the program's own pages nor a
	// command run through `kubectl exec`, so the collector aims at half.
	debug.SetMemoryLimit(debug.SetMemoryLimit(-1) / 2)
	// The agent runs on every node and mostly waits, so memory is dearer than the processor.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
