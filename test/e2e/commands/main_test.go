// Package commands tries the operators' commands as an operator would.
package commands

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// run checks the exit code, and that the output is fit for a pipe.
func run(t *testing.T, bed *testbed.T, env []string, code int, args ...string) testbed.Result {
	t.Helper()
	result := bed.Run(env, args...)
	if result.Code != code || strings.ContainsAny(result.Stdout+result.Stderr, "\x1b\r\a\u009b") {
		t.Fatalf("%q: want exit code %d and no control characters, got %s", args, code, result)
	}
	return result
}

// runUntil repeats a command until it exits with code and prints the phrases.
func runUntil(t *testing.T, bed *testbed.T, env []string, code int, args []string, phrases ...string) {
	t.Helper()
	bed.Eventually(fmt.Sprint(args), func() error {
		result := bed.Run(env, args...)
		if result.Code != code {
			return fmt.Errorf("want exit code %d, got %s", code, result)
		}
		return lacks(result.Stdout+result.Stderr, phrases...)
	})
}

// lacks ignores how tables are padded and lines are broken.
func lacks(text string, phrases ...string) error {
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			return fmt.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
	return nil
}

func expect(t *testing.T, text string, phrases ...string) {
	t.Helper()
	if err := lacks(text, phrases...); err != nil {
		t.Error(err)
	}
}

func decode[T any](t *testing.T, result testbed.Result) (report T) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || strings.Contains(result.Stdout, ": null") {
		t.Fatalf("want JSON without null, got %v and %s", err, result)
	}
	return report
}

// paste gives a shell what follows "kubectl" on each line, and returns the number of such lines.
func paste(t *testing.T, bed *testbed.T, output string, env ...string) int {
	t.Helper()
	var lines []string
	for line := range strings.Lines(output) {
		if _, rest, found := strings.Cut(line, " kubectl "); found {
			lines = append(lines, "kubectl "+rest)
		}
	}
	programs, err := controlplane.Programs(t.Context())
	bed.Must(err)
	shell := exec.CommandContext(t.Context(), "sh", "-ec", strings.Join(lines, ""))
	shell.Dir = bed.Dir
	shell.Env = append([]string{"HOME=" + bed.Dir, "PATH=" + programs + ":" + os.Getenv("PATH"), "KUBECONFIG=" + bed.Kubeconfig}, env...)
	if out, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("pasting %q: %v\n%s", lines, err, out)
	}
	return len(lines)
}

func expectNoWrite(t *testing.T, bed *testbed.T) {
	t.Helper()
	if writes := bed.Cloud.Calls().Writes(); len(writes) > 0 {
		t.Fatalf("want no write, got:\n%s", writes)
	}
}
