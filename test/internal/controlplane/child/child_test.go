package child_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"landb-alias-agent/test/internal/controlplane/child"
)

const parentRole = "CHILD_TEST_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(parentRole) == "" {
		os.Exit(m.Run())
	}
	sleeper := exec.Command("sleep", "60")
	sleeper.Stdout = os.Stdout
	p, err := child.Start(sleeper)
	if err != nil {
		panic(err)
	}
	_, _ = os.Stdout.WriteString("started\n")
	_ = p.Wait()
}

func TestChildDiesWithAKilledParent(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if err := r.SetDeadline(time.Now().Add(30 * time.Second)); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), parentRole+"=1")
	cmd.Stdout = w
	parent, err := child.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	w.Close()
	if _, err := bufio.NewReader(r).ReadString('\n'); err != nil {
		t.Fatal(err)
	}

	parent.Kill()

	// The pipe ends only when the grandchild, its last writer, is gone.
	if _, err := io.ReadAll(r); err != nil {
		t.Fatalf("the child outlived its parent: %v", err)
	}
}
