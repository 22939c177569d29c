package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"landb-alias-agent/test/internal/controlplane"
)

// row is one line of the table. One with no target is there for comparison.
type row struct {
	measure, figure, target string
	verdict                 verdict
}

type verdict string

const (
	met    verdict = "met"
	missed verdict = "**missed**"
	failed verdict = "**not measured**"
)

func judge(ok bool) verdict {
	if ok {
		return met
	}
	return missed
}

func table(rows []row) string {
	var text strings.Builder
	text.WriteString("| Measure | Figure | Target | Result |\n|---|---|---|---|\n")
	for _, r := range rows {
		fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", r.measure, r.figure, r.target, r.verdict)
	}
	return text.String()
}

// timings are samples of the agent, each taken next to one of its floor, so that noise hits both.
type timings struct{ agent, floor []time.Duration }

func (t *timings) add(agent, floor time.Duration) {
	t.agent, t.floor = append(t.agent, agent), append(t.floor, floor)
}

func (t timings) row(measure, floor string, limit float64) row {
	times := ratio(median(t.agent), median(t.floor))
	return row{
		measure, fmt.Sprintf("%s (worst %s), %.2f × %s", ms(median(t.agent)), ms(slices.Max(t.agent)), times, ms(median(t.floor))),
		fmt.Sprintf("%g × %s", limit, floor), judge(times <= limit),
	}
}

type number interface{ ~int | ~int64 | ~uint64 }

func median[T number](samples []T) T {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func ratio[T number](a, b T) float64 { return float64(a) / float64(b) }

func ms(d time.Duration) string {
	switch {
	case d >= 2*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%.0f ms", 1000*d.Seconds())
	}
	return fmt.Sprintf("%.2f ms", 1000*d.Seconds())
}

const mebibyte = 1 << 20

func mib[T number](bytes T) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/mebibyte) }

// procField returns the value after "name:" in a file under /proc.
func procField(file, name string) (string, error) {
	text, err := os.ReadFile(filepath.Join("/proc", file))
	if err != nil {
		return "", fmt.Errorf("this needs Linux: %w", err)
	}
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + `\s*:\s*(.*)$`).FindSubmatch(text)
	if match == nil {
		return "", fmt.Errorf("/proc/%s has no %s", file, name)
	}
	return string(match[1]), nil
}

func procBytes(file, name string) (int64, error) {
	field, err := procField(file, name)
	if err != nil {
		return 0, err
	}
	kibibytes, err := strconv.ParseInt(strings.TrimSuffix(field, " kB"), 10, 64)
	return kibibytes << 10, err
}

// describeSetting names the hardware, as far as the system tells, and the software.
func describeSetting(ctx context.Context) (string, error) {
	programs, err := controlplane.Programs(ctx)
	if err != nil {
		return "", err
	}
	kubernetes, err := exec.CommandContext(ctx, filepath.Join(programs, "kube-apiserver"), "--version").Output()
	if err != nil {
		return "", fmt.Errorf("kube-apiserver --version: %w", err)
	}
	hardware := fmt.Sprintf("%d cores", runtime.NumCPU())
	if model, err := procField("cpuinfo", "model name"); err == nil {
		hardware += " of " + model
	}
	if memory, err := procBytes("meminfo", "MemTotal"); err == nil {
		hardware += fmt.Sprintf(" with %.0f GiB", float64(memory)/(1<<30))
	}
	return fmt.Sprintf("On %s, shared by all agents, the API server and the stand-in; %s/%s, %s, %s.",
		hardware, runtime.GOOS, runtime.GOARCH, runtime.Version(), strings.TrimSpace(string(kubernetes))), nil
}
