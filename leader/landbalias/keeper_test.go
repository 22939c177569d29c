package landbalias

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

var (
	shop                        = []landb.Name{"shop"}
	addressA, addressB, outside = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("192.0.2.99")
)

// site has the ingress node a, which carries some names, and an Ingress for each "namespace/name".
func site(carried []landb.Name, asked ...string) cluster.Snapshot {
	s := withNode(cluster.Snapshot{}, "a", addressA, carried)
	for i, text := range asked {
		namespace, name, _ := strings.Cut(text, "/")
		from := &source.Source{Created: int64(i), Object: source.Object{Kind: "Ingress", Namespace: namespace, Name: name}}
		s.Requests = append(s.Requests, source.Request{Host: name + ".cern.ch", Source: from})
	}
	return s
}

func withNode(s cluster.Snapshot, name string, address netip.Addr, carried []landb.Name) cluster.Snapshot {
	report := claim.Report{Placement: &placement.Report{Shared: slices.Sorted(slices.Values(carried)), Settings: "any"}}
	s.Leases = append(s.Leases, claim.Lease{Number: landb.Suffix(len(s.Leases)), Holder: claim.Holder{Node: name, Server: "id"}, Report: report})
	s.Nodes = append(s.Nodes, desired.Node{Name: name, Ready: true, Ingress: true, Addresses: []netip.Addr{address}})
	return s
}

func many(count int) (names []landb.Name, asked []string) {
	for i := range count {
		names, asked = append(names, landb.Name(fmt.Sprint("app-", i))), append(asked, fmt.Sprint("big/app-", i))
	}
	return names, asked
}

// rig runs a keeper on a fake clock.
type rig struct {
	*Keeper
	api        *fake.FakeDynamicClient
	events     *record.FakeRecorder
	registry   *prometheus.Registry
	snapshots  chan cluster.Snapshot
	complaints atomic.Int32
	stop       context.CancelFunc
}

func newRig() *rig {
	r := &rig{
		api:    fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{resource: "LandbAliasList"}),
		events: record.NewFakeRecorder(2000), registry: prometheus.NewRegistry(), snapshots: make(chan cluster.Snapshot), stop: func() {},
	}
	r.Keeper = New(Config{
		Policy: desired.Policy{DNSLag: 15 * time.Minute}, SweepPeriod: 10 * time.Minute,
		Client: pacedClient{r.api}, Events: r.events, Registerer: r.registry,
	})
	return r.versioned()
}

// pacedClient takes 20 ms over a creation, and so lets the informer keep up.
type pacedClient struct{ dynamic.Interface }

type pacedResource struct {
	dynamic.NamespaceableResourceInterface
}

type pacedNamespace struct{ dynamic.ResourceInterface }

func (c pacedClient) Resource(r schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return pacedResource{c.Interface.Resource(r)}
}

func (r pacedResource) Namespace(name string) dynamic.ResourceInterface {
	return pacedNamespace{r.NamespaceableResourceInterface.Namespace(name)}
}

func (n pacedNamespace) Create(ctx context.Context, u *unstructured.Unstructured, o metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	time.Sleep(20 * time.Millisecond)
	return n.ResourceInterface.Create(ctx, u, o)
}

func (r *rig) newTerm(t *testing.T) {
	r.stop()
	synctest.Wait()
	logger := funcr.New(func(_, _ string) { r.complaints.Add(1) }, funcr.Options{})
	var ctx context.Context
	ctx, r.stop = context.WithCancel(klog.NewContext(t.Context(), logger))
	go r.Run(ctx, r.snapshots)
	synctest.Wait()
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) give(s cluster.Snapshot) {
	r.snapshots <- s
	pass(200 * time.Millisecond)
}

func (r *rig) get(t *testing.T, namespace, name string) objectStatus {
	t.Helper()
	u, err := r.api.Tracker().Get(resource, namespace, name)
	if err != nil {
		t.Fatal(err)
	}
	return decode(u.(*unstructured.Unstructured)).Status
}

// wantMetrics checks every series. A histogram is given by its count and its sum.
func (r *rig) wantMetrics(t *testing.T, want string) {
	t.Helper()
	families, err := r.registry.Gather()
	var got []string
	for _, family := range families {
		value := fmt.Sprint(family.GetMetric()[0].GetGauge().GetValue())
		if h := family.GetMetric()[0].GetHistogram(); h != nil {
			value = fmt.Sprintf("%d/%.0f", h.GetSampleCount(), h.GetSampleSum())
		}
		got = append(got, strings.TrimPrefix(family.GetName(), "landb_")+"="+value)
	}
	if err != nil || strings.Join(got, " ") != want {
		t.Errorf("got the metrics %q (%v), want %q", got, err, want)
	}
}

// expect gives the keeper a snapshot, and checks its Events and then its writes.
func (r *rig) expect(t *testing.T, s cluster.Snapshot, want ...string) {
	t.Helper()
	r.give(s)
	var got []string
	for len(r.events.Events) > 0 {
		event, _, _ := strings.Cut(<-r.events.Events, ";")
		got = append(got, event)
	}
	for _, action := range r.api.Actions() {
		if verb := action.GetVerb(); verb != "list" && verb != "watch" {
			got = append(got, verb+" in "+action.GetNamespace())
		}
	}
	r.api.ClearActions()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// versioned gives each write a resource version, which the fake does not.
func (r *rig) versioned() *rig {
	version := 0
	r.api.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if write, isWrite := action.(clienttesting.CreateAction); isWrite {
			version++
			write.GetObject().(interface{ SetResourceVersion(string) }).SetResourceVersion(fmt.Sprint(version))
		}
		return false, nil, nil
	})
	return r
}

const announced = `Normal AliasPublished Published ["shop.cern.ch"]`

func TestANamesLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		r.newTerm(t)
		r.expect(t, site(nil, "web/shop", "web/*", "web/a_b"), "create in web")
		r.expect(t, site(shop, "web/shop"), announced, "update in web")
		time.Sleep(time.Hour)
		r.expect(t, site(shop, "web/shop"))
		r.newTerm(t)
		r.expect(t, site(shop, "web/shop"))
		r.expect(t, site(shop), "update in web")
		r.newTerm(t)
		r.expect(t, site(shop))
		r.expect(t, site(nil), "delete in web")
	})
}

func TestWhatLandsBetweenTermsIsAnnouncedButNotAnUpgrade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, old := newRig(), site(nil, "web/shop")
		old.Leases[0].Report.Placement = nil
		r.newTerm(t)
		r.expect(t, old, "create in web")
		r.expect(t, site(shop, "web/shop"), "update in web")
		r.expect(t, site(nil, "web/shop"), "update in web")
		r.newTerm(t)
		r.expect(t, site(shop, "web/shop"), announced, "update in web")
	})
}

func TestAFailingNamespaceHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := newRig(), site(nil, "full/a", "full/b", "web/shop")
		r.api.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return action.GetNamespace() == "full", nil, apierrors.NewForbidden(resource.GroupResource(), "a", errors.New("exceeded quota"))
		})
		r.newTerm(t)
		r.expect(t, s, "create in full", "create in web")
		r.expect(t, s)
		time.Sleep(time.Second)
		r.expect(t, s, "create in full")
		if time.Sleep(time.Hour); r.complaints.Load() != 1 || len(r.api.Actions()) > 70 {
			t.Errorf("%d complaints and %d requests in an hour, want one, and about one a minute", r.complaints.Load(), len(r.api.Actions()))
		}
	})
}

func TestAWriteThatAlwaysFailsKeepsNoOtherObjectGreen(t *testing.T) {
	for _, verb := range []string{"create", "update"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig()
			r.api.PrependReactor(verb, "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
				name := action.(clienttesting.CreateAction).GetObject().(metav1.Object).GetName()
				return name == "cart", nil, apierrors.NewForbidden(resource.GroupResource(), name, errors.New("denied"))
			})
			r.newTerm(t)
			r.give(site(shop, "web/shop"))
			r.give(site(shop, "web/shop", "web/cart"))
			r.give(site([]landb.Name{"shop", "cart"}, "web/shop", "web/cart"))
			pass(time.Hour)
			r.give(site(nil, "web/shop", "web/cart"))
			if c := r.get(t, "web", "shop").condition(published); c.Status != metav1.ConditionFalse {
				t.Errorf("while another's %s fails: got %+v", verb, c)
			}
		})
	}
}

func TestNoNamespaceCrowdsOutAnother(t *testing.T) {
	_, asked := many(maxAliases)
	s := site(nil, append(asked, "small/shop")...)
	slices.Reverse(s.Requests)
	seen := survey(s, desired.Policy{}, time.Now(), nil)
	wanted, leftOut := seen.aliases, seen.leftOut
	_, small := wanted[key{Namespace: "small", Name: "shop"}]
	_, newest := wanted[key{Namespace: "big", Name: fmt.Sprint("app-", maxAliases-1)}]
	if len(wanted) != maxAliases || leftOut != 1 || !small || newest {
		t.Errorf("kept %d and left out %d; has the small namespace's: %t; has the big one's newest: %t", len(wanted), leftOut, small, newest)
	}
}

// delayed has shop wait for its removal, since an object of the namespace web has gone.
func delayed(asked ...string) cluster.Snapshot {
	s := site(nil, asked...)
	s.Leases[0].Report.Placement.Removals = []placement.Removal{{
		Decision: placement.Decision{Fate: placement.Wait, Reason: reason.Delayed, Cause: "Ingress web/secret was deleted", Object: "Ingress web/secret"}, Names: shop,
	}}
	return s
}

func TestNoNamespaceLearnsOfAnothersObject(t *testing.T) {
	s := delayed("excluded/shop")
	s.Requests[0].Excluded = true
	keys := []key{{Namespace: "web", Name: "shop"}, {Namespace: "we", Name: "shop"}, {Namespace: "excluded", Name: "shop"}}
	wanted := survey(s, desired.Policy{}, time.Now(), keys).aliases
	for _, k := range keys {
		if a := wanted[k]; !a.State.Is(reason.Delayed) || strings.Contains(a.Message, "secret") != (k.Namespace == "web") {
			t.Errorf("%s is %s: %s", k, a.State, a.Message)
		}
	}
}

func TestAWaitingNameKeepsItsObjectThroughAFailedList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		r.newTerm(t)
		r.expect(t, site(shop, "web/shop"), announced, "create in web")
		r.expect(t, site(shop), "update in web")
		lists := 0
		r.api.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			lists++
			return lists == 1, nil, errors.New("away")
		})
		r.newTerm(t)
		r.expect(t, site(shop))
		time.Sleep(time.Minute)
		r.expect(t, site(shop))
	})
}

func TestANamespaceThatGoesIsNoComplaintAndIsLeftAlone(t *testing.T) {
	terminating := apierrors.NewForbidden(resource.GroupResource(), "shop", errors.New("it is being terminated"))
	terminating.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	for _, refusal := range []error{terminating, apierrors.NewNotFound(corev1.Resource("namespaces"), "web")} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig()
			r.newTerm(t)
			r.expect(t, site(shop, "web/shop"), announced, "create in web")
			r.expect(t, delayed(), "update in web")
			r.api.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, refusal })
			_ = r.api.Tracker().Delete(resource, "web", "shop")
			pass(time.Hour)
			if r.expect(t, delayed(), "create in web"); r.complaints.Load() > 0 {
				t.Errorf("it complained of %q", refusal)
			}
		})
	}
}

func TestANameOnADeadNodeIsNotServedAndItsReturnIsNoNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, dead := newRig(), site(shop, "web/shop", "other/shop")
		dead.Nodes[0].Ready, r.Policy.KeepLast = false, true
		dead.Nodes[0].Aliases, dead.Leases[0].Report.Placement.Own = []string{"pinned"}, []landb.Name{"pinned"}
		r.newTerm(t)
		r.give(dead)
		if c := r.get(t, "web", "shop").condition(published); c.Status != metav1.ConditionFalse || c.Reason != "NotServed" {
			t.Errorf("got %+v", c)
		}
		r.wantMetrics(t, "names_not_served=2")
		<-r.events.Events
		<-r.events.Events
		r.give(site(shop, "web/shop"))
		if len(r.events.Events) > 0 {
			t.Error(<-r.events.Events)
		}
		r.wantMetrics(t, "names_not_served=0")
	})
}

func TestAWaitingNameOnADeadNodeIsNotServed(t *testing.T) {
	s, k := delayed(), key{Namespace: "web", Name: "shop"}
	s.Nodes[0].Ready = false
	got := survey(s, desired.Policy{KeepLast: true}, time.Now(), []key{k}).aliases[k].status(objectStatus{}, notChecked, 0, time.Now())
	if c := got.condition(published); !got.State.Is(reason.Delayed) || c.Status != metav1.ConditionFalse || c.Reason != "NotServed" {
		t.Errorf("got %+v", got)
	}
}

func TestNewsDoesNotWaitBehindOtherWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		_, asked := many(300)
		r.newTerm(t)
		r.give(site(nil, "web/shop"))
		r.give(site(shop, append(asked, "web/shop")...))
		if got := r.get(t, "web", "shop").State; !got.Is(reason.Published) {
			t.Errorf("it is %s", got)
		}
		pass(time.Minute)
	})
}

func TestNoWriteIsRepeatedWhileTheInformerLags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		r.api.PrependWatchReactor("*", clienttesting.DefaultWatchReactor(watch.NewFake(), nil))
		r.newTerm(t)
		r.expect(t, site(nil, "web/shop"), "create in web")
		r.expect(t, site(nil, "web/shop"))
		r.stop()
	})
}
