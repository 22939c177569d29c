package landbalias

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"

	"landb-alias-agent/agent/cluster"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/suffix"
	"landb-alias-agent/cmd/internal/publication"
)

// site has one ingress node that carries some names, and an Ingress for each "namespace/name".
func site(carried []landb.Name, asked ...string) cluster.Snapshot {
	s := cluster.Snapshot{Claims: []suffix.Claim{{Holder: suffix.Holder{Node: "a", Server: "a"}, Report: suffix.Report{Inventory: &desired.Inventory{Shared: carried}}}}}
	s.Nodes = []desired.Node{{Name: "a", Ready: true, Ingress: true}}
	for i, text := range asked {
		namespace, name, _ := strings.Cut(text, "/")
		s.Requests = append(s.Requests, source.Request{Host: name + ".cern.ch", Created: int64(i), Object: source.Object{Kind: "Ingress", Namespace: namespace, Name: name}})
	}
	return s
}

// rig runs a keeper on a fake clock.
type rig struct {
	api       *fake.FakeDynamicClient
	events    *record.FakeRecorder
	snapshots chan cluster.Snapshot
	stop      context.CancelFunc
}

func newRig() *rig {
	return &rig{
		api:    fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{resource: "LandbAliasList"}),
		events: record.NewFakeRecorder(100), snapshots: make(chan cluster.Snapshot), stop: func() {},
	}
}

func (r *rig) newTerm(t *testing.T) {
	r.stop()
	synctest.Wait()
	var ctx context.Context
	ctx, r.stop = context.WithCancel(t.Context())
	go Keeper{Client: r.api, Events: r.events}.Run(ctx, r.snapshots)
}

// expect gives the keeper a snapshot, and checks its Events and then its writes.
func (r *rig) expect(t *testing.T, s cluster.Snapshot, want ...string) {
	t.Helper()
	r.snapshots <- s
	synctest.Wait()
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
		r, shop := newRig().versioned(), []landb.Name{"shop"}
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
		r, old := newRig().versioned(), site(nil, "web/shop")
		old.Claims[0].Report.Inventory = nil
		r.newTerm(t)
		r.expect(t, old, "create in web")
		r.expect(t, site([]landb.Name{"shop"}, "web/shop"), "update in web")
		r.expect(t, site(nil, "web/shop"), "update in web")
		r.newTerm(t)
		r.expect(t, site([]landb.Name{"shop"}, "web/shop"), announced, "update in web")
	})
}

func TestAFailingNamespaceHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, s := newRig().versioned(), site(nil, "full/a", "full/b", "web/shop")
		r.api.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return action.GetNamespace() == "full", nil, apierrors.NewForbidden(resource.GroupResource(), "a", errors.New("exceeded quota"))
		})
		r.newTerm(t)
		r.expect(t, s, "create in full", "create in web")
		r.expect(t, s)
		time.Sleep(2 * time.Second)
		r.expect(t, s, "create in full")
	})
}

func TestNoNamespaceCrowdsOutAnother(t *testing.T) {
	var asked []string
	for i := range maxAliases {
		asked = append(asked, fmt.Sprint("big/app-", i))
	}
	s := site(nil, append(asked, "small/shop")...)
	slices.Reverse(s.Requests)
	wanted, leftOut := aliases(publication.Facts{Snapshot: s}.Forecast(), nil)
	_, small := wanted[key{Namespace: "small", Name: "shop"}]
	_, newest := wanted[key{Namespace: "big", Name: fmt.Sprint("app-", maxAliases-1)}]
	if len(wanted) != maxAliases || leftOut != 1 || !small || newest {
		t.Errorf("kept %d and left out %d; has the small namespace's: %t; has the big one's newest: %t", len(wanted), leftOut, small, newest)
	}
}

// waiting has shop wait for its removal, since an object of the namespace web has gone.
func waiting(asked ...string) cluster.Snapshot {
	s := site(nil, asked...)
	s.Claims[0].Report.Inventory.Removals = []desired.Removal{{
		Terms: desired.Terms{Cause: "Ingress web/secret was deleted", Object: "Ingress web/secret", Wait: desired.Delayed}, Names: []landb.Name{"shop"},
	}}
	return s
}

func TestNoNamespaceLearnsOfAnothersObject(t *testing.T) {
	s := waiting("excluded/shop")
	s.Requests[0].Exclude = "true"
	keys := []key{{Namespace: "web", Name: "shop"}, {Namespace: "we", Name: "shop"}, {Namespace: "excluded", Name: "shop"}}
	wanted, _ := aliases(publication.Facts{Snapshot: s, Policy: desired.Policy{RemovalDelay: new(time.Hour)}}.Forecast(), keys)
	for _, k := range keys {
		if a := wanted[k]; a.State != publication.Delayed || strings.Contains(a.Message, "secret") != (k.Namespace == "web") {
			t.Errorf("%s is %s: %s", k, a.State, a.Message)
		}
	}
}

func TestAWaitingNameKeepsItsObjectThroughAFailedList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, shop := newRig().versioned(), []landb.Name{"shop"}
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
