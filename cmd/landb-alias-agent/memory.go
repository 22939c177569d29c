package main

import "runtime/debug"

// The manifests set GOMEMLIMIT to the container's whole limit, since the downward
// API cannot give a part of it. Go counts neither the program's own pages nor a
// command run through `kubectl exec`, so the collector aims at half.
func init() { debug.SetMemoryLimit(debug.SetMemoryLimit(-1) / 2) }
