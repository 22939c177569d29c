// Package optional lets the tests pass on a machine with only Go, but never in
// CI and never quietly.
package optional

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
)

var warned sync.Map

// Need skips the test unless program is on PATH. untested says what is then left out.
func Need(t testing.TB, program, untested string) {
	t.Helper()
	if _, err := exec.LookPath(program); err == nil {
		return
	}
	warning := fmt.Sprintf("NOT RUN: %s, because %s is not on PATH.", untested, program)
	if os.Getenv("CI") == "true" {
		t.Fatal(warning)
	}
	// `go test` hides all output of a package that passes.
	if _, again := warned.LoadOrStore(program, true); !again {
		if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			defer terminal.Close()
			fmt.Fprintln(terminal, warning)
		}
	}
	t.Skip(warning)
}
