package testbed

import "os/exec"

// Command returns what Run would start, for a test that gives it streams of its own.
func (b *Bed) Command(env []string, args ...string) *exec.Cmd { return b.command(env, args) }
