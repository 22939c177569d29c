package daemon

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
)

// slowSink takes 50 ms over each Event, and answers with its failures first. The namespace "broken" always fails.
type slowSink struct {
	mu       sync.Mutex
	failures []error
	counts   map[string]int32
	messages []string
	broken   int
}

func (s *slowSink) Create(e *corev1.Event) (*corev1.Event, error) {
	time.Sleep(50 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Namespace == "broken" {
		s.broken++
		return nil, apierrors.NewInternalError(errors.New("a webhook is down"))
	}
	if len(s.failures) > 0 {
		err := s.failures[0]
		s.failures = s.failures[1:]
		return nil, err
	}
	s.counts[e.Namespace+"/"+e.Name+" "+e.Reason] = e.Count
	s.messages = append(s.messages, e.Message)
	return e, nil
}

func (s *slowSink) Update(e *corev1.Event) (*corev1.Event, error)          { return s.Create(e) }
func (s *slowSink) Patch(e *corev1.Event, _ []byte) (*corev1.Event, error) { return s.Create(e) }

func (s *slowSink) expect(t *testing.T, after time.Duration, events int, occurrences int32) {
	t.Helper()
	time.Sleep(after)
	s.mu.Lock()
	defer s.mu.Unlock()
	var sum int32
	for _, count := range s.counts {
		sum += count
	}
	if len(s.counts) != events || sum != occurrences {
		t.Errorf("after %s more: %d Events for %d occurrences, want %d for %d", after, len(s.counts), sum, events, occurrences)
	}
}

func withRecorder(t *testing.T, failures []error, test func(*testing.T, *recorder, *slowSink)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		sink := &slowSink{failures: failures, counts: map[string]int32{}}
		test(t, startRecorder(klog.NewContext(t.Context(), logr.Discard()), sink, "node-1"), sink)
	})
}

var aNode = &corev1.ObjectReference{Kind: "Node", Name: "node-1"}

func TestAFloodOfEventsLosesNoneAndDelaysNoNodes(t *testing.T) {
	withRecorder(t, nil, func(t *testing.T, r *recorder, sink *slowSink) {
		for i := range 3500 {
			r.Event(&corev1.ObjectReference{Kind: "Ingress", Namespace: "web", Name: fmt.Sprint("app", i)}, corev1.EventTypeWarning, "HostSkipped", "100%")
		}
		r.Event(aNode, corev1.EventTypeNormal, "MetadataCleared", "cleared")
		sink.expect(t, 60*time.Millisecond, 2, 2)
		sink.expect(t, 3*time.Minute, 3501, 3501)
	})
}

func TestRepeatsAreCountedAndHideNoOtherReason(t *testing.T) {
	withRecorder(t, nil, func(t *testing.T, r *recorder, sink *slowSink) {
		for range 1000 {
			r.Event(aNode, corev1.EventTypeWarning, "SyncFailed", "failed")
		}
		r.Event(aNode, corev1.EventTypeWarning, "RemovalHeld", "held")
		sink.expect(t, time.Minute, 2, 51)
	})
}

func TestAnOutageIsWaitedOutButNotARejection(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("events"), "", errors.New("no right"))
	failures := slices.Concat([]error{forbidden}, slices.Repeat([]error{io.EOF, apierrors.NewTooManyRequests("busy", 1)}, eventTries),
		[]error{apierrors.NewServiceUnavailable("starting")})
	withRecorder(t, failures, func(t *testing.T, r *recorder, sink *slowSink) {
		r.Event(aNode, corev1.EventTypeWarning, "SyncFailed", "failed")
		r.Event(aNode, corev1.EventTypeNormal, "SetUpdated", "updated")
		sink.expect(t, 10*time.Minute, 1, 1)
	})
}

func TestANamespaceThatHasGoneIsNoComplaint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := &slowSink{failures: []error{apierrors.NewNotFound(corev1.Resource("namespaces"), "web")}}
		logger := funcr.New(func(_, line string) { t.Errorf("it logged %s", line) }, funcr.Options{})
		r := startRecorder(klog.NewContext(t.Context(), logger), sink, "node-1")
		r.Event(&corev1.ObjectReference{Kind: "Ingress", Namespace: "web", Name: "shop"}, corev1.EventTypeWarning, "AliasLeaving", "leaving")
		sink.expect(t, time.Minute, 0, 0)
	})
}

func TestDifferentMessagesAreNeverMerged(t *testing.T) {
	withRecorder(t, nil, func(t *testing.T, r *recorder, sink *slowSink) {
		var want []string
		for i := range 13 {
			want = append(want, fmt.Sprint("Added app-", i))
			r.Event(aNode, corev1.EventTypeNormal, "AliasesUpdated", want[i])
		}
		if sink.expect(t, time.Second, 13, 13); !slices.Equal(sink.messages, want) {
			t.Errorf("got %q, want %q", sink.messages, want)
		}
	})
}

func TestAnEventThatAlwaysFailsHoldsUpNoOtherAndIsGivenUp(t *testing.T) {
	withRecorder(t, nil, func(t *testing.T, r *recorder, sink *slowSink) {
		for _, namespace := range []string{"broken", "web"} {
			r.Event(&corev1.ObjectReference{Kind: "Ingress", Namespace: namespace, Name: "shop"}, corev1.EventTypeWarning, "HostSkipped", "skipped")
		}
		sink.expect(t, 110*time.Millisecond, 1, 1)
		if sink.expect(t, time.Hour, 1, 1); sink.broken != eventTries {
			t.Errorf("it was tried %d times, want %d", sink.broken, eventTries)
		}
	})
}
