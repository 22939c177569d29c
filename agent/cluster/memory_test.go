package cluster

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path"
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"landb-alias-agent/agent/desired"
)

// largeCluster has so many Nodes of 10 KB and Ingresses of 2 KB, and keeps no page in memory.
type largeCluster int

func (size largeCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	query, response := r.URL.Query(), answer{http.StatusOK, "{}"}.response()
	if query.Has("watch") {
		response.Body, _ = io.Pipe()
		return response, nil
	}
	first, _ := strconv.Atoi(query.Get("continue"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	end, page := min(first+limit, int(size)), metav1.ListMeta{ResourceVersion: "1"}
	if query.Has("fieldSelector") || query.Has("labelSelector") {
		end = 1
	} else if end < int(size) {
		page.Continue = strconv.Itoa(end)
	}
	var list apiruntime.Object
	switch path.Base(r.URL.Path) {
	case "nodes":
		list = &corev1.NodeList{ListMeta: page, Items: generate(first, end, largeNode)}
	case "ingresses":
		list = &networkingv1.IngressList{ListMeta: page, Items: generate(first, end, largeIngress)}
	default:
		return response, nil
	}
	versions := scheme.Scheme.PrioritizedVersionsAllGroups()
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), schema.GroupVersions(versions))
	body, err := apiruntime.Encode(encoder, list)
	response.Header.Set("Content-Type", apiruntime.ContentTypeProtobuf)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, err
}

func generate[T any](first, end int, item func(int) T) (items []T) {
	for i := first; i < end; i++ {
		items = append(items, item(i))
	}
	return items
}

var images = generate(0, 50, func(i int) corev1.ContainerImage {
	return corev1.ContainerImage{Names: []string{fmt.Sprintf("registry.example.org/image@sha256:%090d", i), fmt.Sprintf("registry.example.org/team/image:v%012d", i)}}
})

func largeNode(i int) corev1.Node {
	n := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i), UID: uuid.NewUUID(), Labels: map[string]string{"zone": "a"}}}
	if i == 0 {
		n.Labels["ingress"] = ""
	}
	n.Spec.ProviderID, n.Status.Images = "openstack:///"+string(uuid.NewUUID()), images
	n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return n
}

func largeIngress(i int) networkingv1.Ingress {
	name := fmt.Sprint("app-", i)
	return networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i%50), Name: name, UID: uuid.NewUUID(), Annotations: map[string]string{"applied": fmt.Sprintf("%2000d", i)}},
		Spec:       networkingv1.IngressSpec{IngressClassName: new("nginx"), Rules: []networkingv1.IngressRule{{Host: name + ".cern.ch"}}},
	}
}

// BenchmarkLeaderHeap gives what a leader's three views, each with a snapshot and its state, keep
// alive, and the spans that this pins. Its time and allocations are those of one more snapshot and state.
func BenchmarkLeaderHeap(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(50)) // as the program does
	heap := func() (stats runtime.MemStats) {
		runtime.GC()
		runtime.GC() // the first leaves what pools hold
		runtime.ReadMemStats(&stats)
		return stats
	}
	selectors, _ := desired.ParseNodeLabels("ingress")
	policy := desired.Policy{IngressNodes: selectors}
	c, err := New(&rest.Config{Host: "api.test", Transport: largeCluster(5000), QPS: -1}, "landb-system", policy)
	if err != nil {
		b.Fatal(err)
	}
	before := heap()
	views := []*View{c.ForNode("node-0"), c.NodesAndClaims(), c.NodesAndSources()}
	var states []*desired.State
	for _, view := range views {
		changed := make(chan struct{}, 100)
		go view.Watch(b.Context(), func() { changed <- struct{}{} })
		for range changed {
			if snapshot, err := view.Snapshot(); err == nil {
				states = append(states, snapshot.Placement(policy, time.Now()).State)
				break
			}
		}
	}
	after := heap()
	for b.Loop() {
		snapshot, _ := views[2].Snapshot()
		states[2] = snapshot.Placement(policy, time.Now()).State
	}
	b.ReportMetric(float64(after.HeapAlloc-before.HeapAlloc)/(1<<20), "live-MiB")
	b.ReportMetric(float64(after.HeapInuse-before.HeapInuse)/(1<<20), "spans-MiB")
	runtime.KeepAlive(states)
}
