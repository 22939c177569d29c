package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"landb-alias-agent/test/internal/testbed"
)

// aliasWatch follows the LandbAlias objects, so that timing them adds no load.
type aliasWatch struct {
	mu sync.Mutex
	// carried has each Published object's count of nodes, and since when it has read so.
	carried map[string]string
	since   map[string]time.Time
	inDNS   map[string]bool
}

func (r *rig) watchAliases(ctx context.Context) (*aliasWatch, error) {
	resource := schema.GroupVersionResource{Group: "landb.cern.ch", Version: "v1alpha1", Resource: "landbaliases"}
	w := &aliasWatch{carried: map[string]string{}, since: map[string]time.Time{}, inDNS: map[string]bool{}}
	// An informer, since the API server may refuse or end a bare watch at any time.
	aliases := r.Dynamic.Resource(resource)
	informer := cache.NewSharedInformer(cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return aliases.List(ctx, o) },
		WatchFuncWithContext: aliases.Watch,
	}, w), &unstructured.Unstructured{}, 0)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(o any) { w.note(o.(*unstructured.Unstructured)) },
		UpdateFunc: func(_, o any) { w.note(o.(*unstructured.Unstructured)) },
	})
	if err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return nil, ctx.Err()
	}
	return w, nil
}

// IsWatchListSemanticsUnSupported has the informer list first, as the agent's do.
func (*aliasWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (w *aliasWatch) note(alias *unstructured.Unstructured) {
	state, _, _ := unstructured.NestedString(alias.Object, "status", "state")
	carried, _, _ := unstructured.NestedString(alias.Object, "status", "carried")
	name := alias.GetName()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inDNS[name] = isInDNS(alias)
	if state == "Published" && w.carried[name] != carried {
		w.carried[name], w.since[name] = carried, time.Now()
	}
}

func isInDNS(alias *unstructured.Unstructured) bool {
	var object struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(alias.Object, &object) == nil &&
		meta.IsStatusConditionTrue(object.Status.Conditions, "InDNS")
}

// awaitDNS waits until the leader has found every name in DNS, at ten a second.
func (w *aliasWatch) awaitDNS(ctx context.Context, r *rig) error {
	return r.Eventually(ctx, "LandbAliases in DNS", func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if i := slices.IndexFunc(r.names, func(name string) bool { return !w.inDNS[name] }); i >= 0 {
			return fmt.Errorf("%s is not", r.names[i])
		}
		return nil
	})
}

// await returns when the last of the names came to be Published on so many nodes.
func (w *aliasWatch) await(ctx context.Context, r *rig, names []string, nodes int) (last time.Time, err error) {
	want := fmt.Sprintf("%d/%d", nodes, nodes)
	err = r.Eventually(ctx, "LandbAliases on "+want+" nodes", func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, name := range names {
			if w.carried[name] != want {
				return fmt.Errorf("%s is on %q", name, w.carried[name])
			}
			if w.since[name].After(last) {
				last = w.since[name]
			}
		}
		return nil
	})
	return last, err
}

// aliases measures the LandbAlias objects of three ingress nodes.
func (b *bench) aliases(ctx context.Context) (_ []row, err error) {
	const many, quiet = 1000, 15 * time.Second
	r, err := b.start(ctx, shape{ingress: 3, audit: true})
	if err != nil {
		return nil, err
	}
	defer r.close(&err)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w, err := r.watchAliases(ctx)
	if err != nil {
		return nil, err
	}
	leader, last := r.Agent(r.ingress[0]), r.ingress[2]

	// The time is to the object that shows every node, which is no sooner than the first that is Published.
	var delays []time.Duration
	for range b.few() {
		start := time.Now()
		if err := r.addName(ctx); err != nil {
			return nil, err
		}
		shown, err := w.await(ctx, r, r.names, len(r.ingress))
		if err = errors.Join(err, r.settle(ctx)); err != nil {
			return nil, err
		}
		delays = append(delays, shown.Sub(r.Cloud.Calls().Since(start).AliasPosts()[0].Time))
	}

	if err := r.publishMany(ctx, many); err != nil {
		return nil, err
	}
	if err := w.awaitDNS(ctx, r); err != nil {
		return nil, err
	}
	start := time.Now()
	if err := errors.Join(sleep(ctx, quiet/2), r.Heartbeat(ctx, last), r.Annotate(ctx, worker, "landb.cern.ch/set=WAKES-THE-LEADER"), sleep(ctx, quiet/2), r.Annotate(ctx, worker, "landb.cern.ch/set-")); err != nil {
		return nil, err
	}
	requests, err := leader.Requests()
	if err != nil {
		return nil, err
	}
	var before, during int
	for _, request := range requests {
		if request.Resource == "landbaliases" && request.Time.After(start) && request.Verb != "list" && request.Verb != "watch" {
			during++
		} else if request.Resource == "landbaliases" {
			before++
		}
	}
	if before < many {
		return nil, fmt.Errorf("the audit log has only %d requests for %d objects", before, many)
	}

	// The second node dies while the objects are still being rewritten for the first.
	alone, err := r.timeDeath(ctx, last, r.ingress[:2])
	if err != nil {
		return nil, err
	}
	start = time.Now()
	busy, err := r.timeDeath(ctx, r.ingress[1], r.ingress[:1])
	if err != nil {
		return nil, err
	}
	shown, err := w.await(ctx, r, r.names, 1)
	if err != nil {
		return nil, err
	}
	peak, err := procBytes(fmt.Sprint(leader.PID(), "/status"), "VmHWM")
	const measure = "LandbAlias, 1,000 names: "
	return []row{
		{"LandbAlias Published after its name's first write", fmt.Sprintf("%s (worst %s)", ms(median(delays)), ms(slices.Max(delays))), "2 s", judge(slices.Max(delays) <= 2*time.Second)},
		{measure + "writes while quiet", fmt.Sprintf("%d in %s", during, quiet), "none", judge(during == 0)},
		{measure + "a node's death shown in all, right after another's", ms(shown.Sub(start)), "a minute", judge(shown.Sub(start) <= time.Minute)},
		{measure + "a dead node cleared while they are rewritten", fmt.Sprintf("%s, against %s before", ms(busy), ms(alone)), "1.5 × that", judge(ratio(busy, alone) <= 1.5)},
		{measure + "the leader's peak memory", mib(peak), "64 MiB", judge(peak <= 64*mebibyte)},
	}, err
}

// timeDeath kills a node whose grace is over, and returns the time until only the others carry the names.
func (r *rig) timeDeath(ctx context.Context, node string, others []string) (time.Duration, error) {
	r.Agent(node).Kill()
	if err := r.SetReadySince(ctx, node, false, time.Now().Add(-2*notReadyGrace)); err != nil {
		return 0, err
	}
	return r.timeUntil(ctx, testbed.Numbered(r.names, others...))
}
