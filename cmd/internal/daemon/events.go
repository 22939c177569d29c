package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/tools/record/util"
	"k8s.io/client-go/tools/reference"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/backoff"
)

// eventTries is how many 5xx answers an Event may get, in about a minute.
const eventTries = 5

// recorder stands in for client-go's broadcaster, which drops all past 1,000 queued Events, and has
// one queue, in which a flood or one failing Event would hold up the Events of Nodes.
type recorder struct {
	source        corev1.EventSource
	logger        klog.Logger
	nodes, others eventQueue

	mu         sync.Mutex
	correlator *record.EventCorrelator
	// serial keeps the names of Events apart where the clock does not.
	serial int64
}

type eventQueue = workqueue.TypedDelayingInterface[*queuedEvent]

type queuedEvent struct {
	*record.EventCorrelateResult
	tries int
}

// startRecorder sends Events until ctx ends.
func startRecorder(ctx context.Context, sink record.EventSink, node string) *recorder {
	return &recorder{
		source: corev1.EventSource{Component: "landb-alias-agent", Host: node}, logger: klog.FromContext(ctx),
		nodes: startSending(ctx, sink), others: startSending(ctx, sink),
		correlator: record.NewEventCorrelatorWithOptions(record.CorrelatorOptions{
			// The defaults merge different messages from the tenth on, and past 25 pass one Event in five minutes.
			KeyFunc:   func(e *corev1.Event) (string, string) { return e.Message, "" },
			BurstSize: 50, QPS: 1, SpamKeyFunc: func(e *corev1.Event) string { return fmt.Sprint(e.InvolvedObject, e.Reason) },
			LRUCacheSize: 256, // most Events are sent once, and remembering 4,096 takes megabytes
		}),
	}
}

func (r *recorder) Event(object runtime.Object, kind, reason, message string) {
	r.AnnotatedEventf(object, nil, kind, reason, "%s", message)
}

func (r *recorder) Eventf(object runtime.Object, kind, reason, format string, args ...any) {
	r.AnnotatedEventf(object, nil, kind, reason, format, args...)
}

func (r *recorder) AnnotatedEventf(object runtime.Object, annotations map[string]string, kind, reason, format string, args ...any) {
	subject, err := reference.GetReference(scheme.Scheme, object)
	if err != nil {
		r.logger.Error(err, "Failed to record an Event", "reason", reason)
		return
	}
	queue, namespace := r.others, subject.Namespace
	if namespace == "" {
		queue, namespace = r.nodes, metav1.NamespaceDefault
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now := metav1.Now()
	r.serial = max(r.serial+1, now.UnixNano())
	event, err := r.correlator.EventCorrelate(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: util.GenerateEventName(subject.Name, r.serial), Namespace: namespace, Annotations: annotations},
		InvolvedObject: *subject, Type: kind, Reason: reason, Message: fmt.Sprintf(format, args...),
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
		Source: r.source, ReportingController: r.source.Component, ReportingInstance: r.source.Host,
	})
	if err != nil {
		r.logger.Error(err, "Failed to record an Event", "reason", reason)
	} else if !event.Skip {
		queue.Add(&queuedEvent{EventCorrelateResult: event})
	}
}

// startSending makes one request at a time. It waits out an API server that is away or busy.
// An Event that fails goes to the back, so it holds up no other.
func startSending(ctx context.Context, sink record.EventSink) eventQueue {
	queue, outage := workqueue.NewTypedDelayingQueue[*queuedEvent](), backoff.Outage()
	context.AfterFunc(ctx, queue.ShutDown)
	go func() {
		for e, shutdown := queue.Get(); !shutdown && backoff.Sleep(ctx, time.Until(outage.Until())); e, shutdown = queue.Get() {
			err := e.send(sink)
			queue.Done(e)
			status, answered := errors.AsType[*apierrors.StatusError](err)
			switch {
			case err == nil, apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
				outage.Reset() // it is stored, or its namespace goes
			case !answered, apierrors.IsTooManyRequests(err), apierrors.IsUnauthorized(err):
				if !outage.Failing() {
					klog.FromContext(ctx).Error(err, "Failed to send an Event, will retry", "reason", e.Event.Reason)
				}
				outage.Fail(time.Now(), 0)
				queue.Add(e)
			case status.ErrStatus.Code >= http.StatusInternalServerError && e.tries+1 < eventTries:
				queue.AddAfter(e, 4*time.Second<<e.tries)
				e.tries++
			default:
				klog.FromContext(ctx).Error(err, "The API server rejected an Event", "reason", e.Event.Reason, "message", e.Event.Message)
			}
		}
	}()
	return queue
}

func (e *queuedEvent) send(sink record.EventSink) (err error) {
	if e.Event.Count > 1 {
		_, err = sink.Patch(e.Event, e.Patch)
	}
	if e.Event.Count == 1 || apierrors.IsNotFound(err) {
		_, err = sink.Create(e.Event)
	}
	return err
}
