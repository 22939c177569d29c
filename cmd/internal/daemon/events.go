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

// recorder is client-go's, less its queue, which drops all past 1,000 Events. Repeats are still
// combined, and one object still gets only so many. Each queue sends one request at a time, so
// a flood takes little of the API server, and the Events of Nodes have a queue of their own.
type recorder struct {
	source        corev1.EventSource
	logger        klog.Logger
	sink          record.EventSink
	nodes, others workqueue.TypedInterface[*record.EventCorrelateResult]

	mu         sync.Mutex
	correlator *record.EventCorrelator
	// serial keeps the names of Events apart where the clock does not.
	serial int64
}

// startRecorder sends Events until ctx ends.
func startRecorder(ctx context.Context, sink record.EventSink, node string) *recorder {
	r := &recorder{
		source: corev1.EventSource{Component: "landb-alias-agent", Host: node}, logger: klog.FromContext(ctx), sink: sink,
		nodes: workqueue.NewTyped[*record.EventCorrelateResult](), others: workqueue.NewTyped[*record.EventCorrelateResult](),
		// The default lets 25 Events through and then one in five minutes, which would hide a Node's last change.
		correlator: record.NewEventCorrelatorWithOptions(record.CorrelatorOptions{BurstSize: 50, QPS: 1, SpamKeyFunc: func(e *corev1.Event) string {
			return fmt.Sprint(e.InvolvedObject, e.Reason)
		}}),
	}
	for _, queue := range []workqueue.TypedInterface[*record.EventCorrelateResult]{r.nodes, r.others} {
		context.AfterFunc(ctx, queue.ShutDown)
		go func() {
			for event, shutdown := queue.Get(); !shutdown && ctx.Err() == nil; event, shutdown = queue.Get() {
				r.deliver(ctx, event)
				queue.Done(event)
			}
		}()
	}
	return r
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
		queue.Add(event)
	}
}

// deliver waits out an API server that is away or busy, and gives up only on an Event that it rejects.
func (r *recorder) deliver(ctx context.Context, event *record.EventCorrelateResult) {
	for retry := backoff.Outage(); backoff.Sleep(ctx, time.Until(retry.Until())); retry.Fail(time.Now(), 0) {
		var err error
		if event.Event.Count > 1 {
			_, err = r.sink.Patch(event.Event, event.Patch)
		}
		if event.Event.Count == 1 || apierrors.IsNotFound(err) {
			_, err = r.sink.Create(event.Event)
		}
		switch {
		case err == nil, apierrors.IsAlreadyExists(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
			return
		case rejected(err):
			r.logger.Error(err, "The API server rejected an Event", "reason", event.Event.Reason, "message", event.Event.Message)
			return
		case !retry.Failing():
			r.logger.Error(err, "Failed to send an Event, will retry", "reason", event.Event.Reason)
		}
	}
}

func rejected(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && status.ErrStatus.Code < http.StatusInternalServerError && !apierrors.IsTooManyRequests(err) && !apierrors.IsUnauthorized(err)
}
