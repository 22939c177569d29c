package testbed

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Events returns each Event as "Kind/name Reason: message".
func (b *Bed) Events(ctx context.Context) ([]string, error) {
	list, err := b.Client.CoreV1().Events("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var events []string
	for _, e := range list.Items {
		events = append(events, fmt.Sprintf("%s/%s %s: %s", e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, e.Message))
	}
	return events, nil
}

// WaitForEvent waits for one of Events that has all of the parts, and returns it.
func (b *Bed) WaitForEvent(ctx context.Context, parts ...string) (event string, err error) {
	err = b.Eventually(ctx, "an Event", func() error {
		events, err := b.Events(ctx)
		if err == nil {
			event, err = firstWith(events, parts)
		}
		return err
	})
	return event, err
}

// WaitForLog waits for one line of the agent's log that has all of the parts.
func (a *Agent) WaitForLog(ctx context.Context, parts ...string) error {
	return a.bed.Eventually(ctx, "the log of "+a.Node, func() error {
		_, err := firstWith(strings.Split(a.Log(), "\n"), parts)
		return err
	})
}

func firstWith(lines, parts []string) (string, error) {
	for _, line := range lines {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			return line, nil
		}
	}
	return "", fmt.Errorf("none has all of %q:\n%s", parts, tail(strings.Join(lines, "\n"), 40))
}

var approval = regexp.MustCompile(`kubectl (annotate --overwrite node \S+ landb.cern.ch/approve-removal=\S+)$`)

// Approve waits for a node's RemovalHeld Event that has all of the parts, and runs the line that it gives.
func (b *Bed) Approve(ctx context.Context, node string, parts ...string) error {
	event, err := b.WaitForEvent(ctx, append([]string{"Node/" + node + " RemovalHeld"}, parts...)...)
	if err != nil {
		return err
	}
	line := approval.FindStringSubmatch(event)
	if line == nil {
		return fmt.Errorf("%q does not end with a line that approves", event)
	}
	_, err = b.Kubectl(ctx, strings.Fields(line[1])...)
	return err
}
