package commands

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"landb-alias-agent/test/internal/testbed"
)

// onTerminal returns what a command shows on a new pseudo-terminal.
func onTerminal(t *testing.T, bed *testbed.T, env []string, args ...string) string {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	bed.Must(err)
	defer screen.Close()
	var number uint32 // zero unlocks the terminal, and the second request fills it in
	for _, request := range []uintptr{syscall.TIOCSPTLCK, syscall.TIOCGPTN} {
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, screen.Fd(), request, uintptr(unsafe.Pointer(&number))); errno != 0 {
			t.Fatal(errno)
		}
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	bed.Must(err)
	cmd := bed.Command(env, args...)
	cmd.Stdout, cmd.Stderr = terminal, terminal
	bed.Must(cmd.Start())
	bed.Must(terminal.Close())
	shown, _ := io.ReadAll(screen) // Linux ends it with an error
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 2 {
		t.Fatalf("%s: %s", cmd.ProcessState, shown)
	}
	return string(shown)
}

func TestColourAndProgressOnATerminal(t *testing.T) {
	t.Parallel()
	bed := testbed.Start(t)
	bed.AddNode(testbed.Node{Name: "node-1", Ingress: true, Metadata: keys{testbed.SetKey: "OLD", testbed.OwnerKey: bed.ClusterID}})
	bed.SetIngress("shop", "shop.cern.ch")

	expect(t, onTerminal(t, bed, bed.LaptopEnv(), "plan"), "Listing servers: 1 \x1b[KCluster", "\x1b[31m - set OLD\x1b[0m", "\x1b[32m + shop--load-0-\x1b[0m")
	if shown := onTerminal(t, bed, bed.LaptopEnv("NO_COLOR=1"), "plan"); strings.Contains(shown, "\x1b[0m") {
		t.Errorf("colour under NO_COLOR: %q", shown)
	}
	if result := run(t, bed, bed.LaptopEnv(), 2, "plan"); result.Stderr != "" {
		t.Errorf("progress in a pipe: %s", result)
	}
}
