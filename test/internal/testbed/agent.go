package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/controlplane/child"
)

// gracePeriod is how long a kubelet waits between SIGTERM and SIGKILL.
const gracePeriod = 30 * time.Second

// servingLine matches in both the text and the JSON format.
var servingLine = regexp.MustCompile(`Serving metrics and health".*address"?[=:]"([^"]+)"`)

// Agent is one run of the agent on one node.
type Agent struct {
	Node string
	// Env is the whole of what the agent was given; Run with it plays `kubectl exec`.
	Env []string
	// LogFile receives both standard output and standard error.
	LogFile string

	bed     *Bed
	token   string
	process *child.Process
	// stopped means that it was sent SIGTERM; mayEnd, that any exit status will do.
	stopped, mayEnd atomic.Bool
}

// StartAgent starts an agent as the DaemonSet would, with overrides as for
// PodEnv. It does not wait for the agent to become ready.
func (b *Bed) StartAgent(ctx context.Context, node string, overrides ...string) (*Agent, error) {
	env, token, err := b.podEnv(ctx, node, overrides)
	if err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(b.Dir, url.PathEscape(node)+".*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := b.Command(env)
	cmd.Stdout, cmd.Stderr = log, log
	process, err := child.Start(cmd)
	if err != nil {
		return nil, err
	}
	agent := &Agent{Node: node, Env: env, LogFile: log.Name(), bed: b, token: token, process: process}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.agents = append(b.agents, agent)
	return agent, nil
}

// StartAgents starts the nodes' agents together, and waits until all are ready.
func (b *Bed) StartAgents(ctx context.Context, nodes ...string) error {
	for _, node := range nodes {
		if _, err := b.StartAgent(ctx, node); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		if err := b.Agent(node).WaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// StopAgents stops every agent, all at once.
func (b *Bed) StopAgents() {
	var stopping sync.WaitGroup
	for _, agent := range b.Agents() {
		stopping.Go(agent.Stop)
	}
	stopping.Wait()
}

// Agent returns the node's newest agent, running or not, or nil if it has had none.
func (b *Bed) Agent(node string) *Agent {
	for _, agent := range slices.Backward(b.Agents()) {
		if agent.Node == node {
			return agent
		}
	}
	return nil
}

// Stop ends the agent as a kubelet does. A leader hands over at once. Bed.Err
// reports an agent that did not then exit cleanly and in time.
func (a *Agent) Stop() {
	if a.process.Exited() {
		return
	}
	a.stopped.Store(true)
	a.process.Signal(syscall.SIGTERM)
	a.Resume()
	select {
	case <-a.process.Done():
	case <-time.After(gracePeriod):
		a.process.Kill()
	}
}

// Kill ends the agent as a power cut does. A leader is replaced only once its
// Lease has run out or been deleted.
func (a *Agent) Kill() {
	if !a.process.Exited() {
		a.MayEnd()
		a.process.Kill()
	}
}

// MayEnd tells Bed.Err that the agent ending by itself is no fault.
func (a *Agent) MayEnd() { a.mayEnd.Store(true) }

// Pause freezes the agent until Resume.
func (a *Agent) Pause() { a.process.Signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (a *Agent) Resume() { a.process.Signal(syscall.SIGCONT) }

// Running reports whether the process exists.
func (a *Agent) Running() bool { return !a.process.Exited() }

// PID returns the process id.
func (a *Agent) PID() int { return a.process.PID() }

// Log returns all that the agent has printed.
func (a *Agent) Log() string {
	text, err := os.ReadFile(a.LogFile)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (a *Agent) err() error {
	if a.Running() {
		return nil
	}
	status := a.process.Wait()
	switch {
	case status != nil && strings.Contains(a.Log(), raceReport):
		return fmt.Errorf("the agent of %s had a data race:\n%s", a.Node, tail(a.Log(), 100))
	case a.mayEnd.Load():
		return nil
	case !a.stopped.Load():
		return fmt.Errorf("the agent of %s ended unasked (%v):\n%s", a.Node, status, tail(a.Log(), 20)) //nolint:errorlint // status may be nil
	case status != nil && !endedBySIGTERM(status):
		return fmt.Errorf("the agent of %s did not stop cleanly (%w):\n%s", a.Node, status, tail(a.Log(), 20))
	}
	return nil
}

// endedBySIGTERM is true of an agent that was stopped before it had a handler.
func endedBySIGTERM(status error) bool {
	exit, ok := errors.AsType[*exec.ExitError](status)
	return ok && exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGTERM
}

func tail(text string, lines int) string {
	all := slices.Collect(strings.Lines(text))
	return strings.Join(all[max(0, len(all)-lines):], "")
}

// Requests returns what this agent has asked of the API server, on a control
// plane with an audit log, which those of tests have.
func (a *Agent) Requests() ([]controlplane.Request, error) { return a.bed.Requests(a.token) }

// Address returns the HOST:PORT of the agent's metrics and health. The agent
// logs it at the info level, so an agent that logs only errors has none.
func (a *Agent) Address() (string, error) {
	match := servingLine.FindStringSubmatch(a.Log())
	if match == nil {
		return "", fmt.Errorf("the agent of %s has not logged its metrics address", a.Node)
	}
	return match[1], nil
}

// Get fetches /healthz, /readyz or /metrics. Any status but 200 is an error.
func (a *Agent) Get(ctx context.Context, path string) (string, error) {
	address, err := a.Address()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, a.bed.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s of %s: %s: %s", path, a.Node, response.Status, strings.TrimSpace(string(body)))
	}
	return string(body), err
}

// WaitReady waits until /readyz passes.
func (a *Agent) WaitReady(ctx context.Context) error {
	return a.bed.Eventually(ctx, "the agent of "+a.Node+" to be ready", func() error {
		_, err := a.Get(ctx, "/readyz")
		return err
	})
}

// Metrics maps each series, as served, to its value: landb_leader, or
// landb_reconciliations_total{result="success"}.
type Metrics map[string]float64

// Metrics scrapes the agent.
func (a *Agent) Metrics(ctx context.Context) (Metrics, error) {
	text, err := a.Get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	metrics := Metrics{}
	for line := range strings.Lines(text) {
		space := strings.LastIndexByte(line, ' ')
		if space < 0 || line[0] == '#' {
			continue
		}
		if metrics[line[:space]], err = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64); err != nil {
			return nil, fmt.Errorf("metrics of %s: %w", a.Node, err)
		}
	}
	return metrics, nil
}

// WaitForMetrics waits until one scrape holds every series of want, at its value.
func (a *Agent) WaitForMetrics(ctx context.Context, want Metrics) error {
	return a.bed.Eventually(ctx, "the metrics of "+a.Node, func() error {
		got, err := a.Metrics(ctx)
		if err != nil {
			return err
		}
		for series, value := range want {
			if have, ok := got[series]; !ok {
				err = errors.Join(err, fmt.Errorf("%s is not served", series))
			} else if have != value {
				err = errors.Join(err, fmt.Errorf("%s is %v, want %v", series, have, value))
			}
		}
		return err
	})
}
