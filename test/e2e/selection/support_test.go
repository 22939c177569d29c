// Package selection_test runs the real binary under each setting and annotation
// that chooses what is published.
//
// That something makes no write is shown by making a later change, which the
// agents see through the same watch, and finding that only that one was written.
package selection_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

const (
	poolKey    = "landb.cern.ch/ingress-class"
	hostKey    = "landb.cern.ch/host"
	aliasesKey = "landb.cern.ch/aliases"
	excludeKey = "landb.cern.ch/exclude"
	setKey     = "landb.cern.ch/set"
	classKey   = "kubernetes.io/ingress.class"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func names(list string) []string { return strings.Fields(list) }

// ingress returns an Ingress that asks for its own name. An empty class is none.
func ingress(name, class string) *networkingv1.Ingress {
	object := testbed.NewIngress(name, name+".cern.ch")
	if class != "" {
		object.Spec.IngressClassName = &class
	}
	return object
}

func annotated(object *networkingv1.Ingress, key, value string) *networkingv1.Ingress {
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, key, value)
	return object
}

// startLeader starts the first agent, so that it is known which one leads.
func startLeader(bed *testbed.T, node string) {
	bed.StartAgents(node)
	bed.WaitForMetrics(node, testbed.Metrics{"landb_leader": 1})
}

// wantWrites checks which server each write since ResetCalls went to, in any order.
func wantWrites(t *testing.T, bed *testbed.T, want ...string) {
	t.Helper()
	writes := bed.Cloud.Calls().Writes()
	var got []string
	for _, server := range bed.Cloud.Servers() {
		got = append(got, slices.Repeat([]string{server.Name}, len(writes.Server(server)))...)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("writes went to %q, want %q:\n%s", got, want, writes)
	}
}

// always fails the test if check fails after any write, until stop is called.
func always(t *testing.T, cloud *standin.Cloud, check func() error) (stop func()) {
	t.Helper()
	var (
		mu      sync.Mutex
		stopped bool
	)
	cloud.Observe(func(write standin.Write) {
		mu.Lock()
		defer mu.Unlock()
		if err := check(); err != nil && !stopped {
			t.Errorf("after %s: %v", write.Call, err)
		}
	})
	stop = func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
	}
	t.Cleanup(stop)
	return stop
}

// keepInDNS fails the test if a write leaves one of the names on fewer than so many servers.
func keepInDNS(t *testing.T, cloud *standin.Cloud, servers int, names ...string) (stop func()) {
	t.Helper()
	return always(t, cloud, func() error {
		for _, name := range names {
			if on := cloud.Resolve(name); len(on) < servers {
				return fmt.Errorf("%s is on %v only, want it on %d servers", name, on, servers)
			}
		}
		return nil
	})
}

// forbidDuplicates has LANDB accept a clash, so that only the agents prevent
// one, and fails the test if they did not.
func forbidDuplicates(t *testing.T, cloud *standin.Cloud) {
	t.Helper()
	cloud.SetDuplicateMode(standin.RecordDuplicates)
	t.Cleanup(func() {
		for _, d := range cloud.Duplicates() {
			t.Errorf("%s was written to %s while %s held it", d.Entry, d.Server, d.Holder)
		}
	})
}

// waitForSkip waits for a HostSkipped Event on an object that has all the words in its message.
func waitForSkip(t *testing.T, bed *testbed.T, object string, words ...string) {
	t.Helper()
	const reason = "HostSkipped"
	bed.Eventually(fmt.Sprintf("%s on %s, saying %q", reason, object, words), func() error {
		events, err := bed.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{
			FieldSelector: "type=Warning,involvedObject.name=" + object + ",reason=" + reason,
		})
		if err != nil {
			return err
		}
		var messages []string
		for _, event := range events.Items {
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(event.Message, word) }) {
				return nil
			}
			messages = append(messages, event.Message)
		}
		return fmt.Errorf("there are only %q", messages)
	})
}
