package landbalias

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/status"
)

// maxObjects bounds the askers that one object names.
const maxObjects = 20

// The types of the conditions.
const (
	published = "Published"
	inDNS     = "InDNS"
)

// key is a LandbAlias's namespace, and its name, which is the alias.
type key = cache.ObjectName

// object is a LandbAlias.
type object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            objectStatus `json:"status"`
}

// objectStatus is replaced whole, never changed.
type objectStatus struct {
	Host            string             `json:"host,omitempty"`
	State           status.State       `json:"state,omitempty"`
	Carried         string             `json:"carried,omitempty"`
	Nodes           []string           `json:"nodes,omitempty"`
	Objects         []string           `json:"objects,omitempty"`
	RemovalTime     *metav1.Time       `json:"removalTime,omitempty"`
	DNSExpectedTime *metav1.Time       `json:"dnsExpectedTime,omitempty"`
	Conditions      []metav1.Condition `json:"conditions,omitempty"`
}

func newObject(k key) object {
	return object{
		TypeMeta:   metav1.TypeMeta{APIVersion: resource.GroupVersion().String(), Kind: "LandbAlias"},
		ObjectMeta: metav1.ObjectMeta{Namespace: k.Namespace, Name: k.Name},
	}
}

func (o *object) DeepCopyObject() runtime.Object { return &object{o.TypeMeta, *o.DeepCopy(), o.Status} }

func (s objectStatus) condition(kind string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(s.Conditions, kind), metav1.Condition{})
}

// status takes the times of transitions from the stored status, so that any leader arrives at the same.
func (a alias) status(stored objectStatus, found finding, lag time.Duration, now time.Time) objectStatus {
	dated := func(c metav1.Condition) metav1.Condition {
		if c.LastTransitionTime = stored.condition(c.Type).LastTransitionTime; c.LastTransitionTime.IsZero() || c.Status != stored.condition(c.Type).Status {
			c.LastTransitionTime = metav1.NewTime(now)
		}
		return c
	}
	c := metav1.Condition{Type: published, Status: metav1.ConditionFalse, Reason: string(a.State)}
	switch {
	case a.Published():
		c.Status = metav1.ConditionTrue
	case a.NotServed:
		c.Reason = reason.NotServed.Word()
	case a.State.Is(reason.Unknown):
		c.Status = metav1.ConditionUnknown
	}
	if c = dated(c); a.Message != "" {
		c.Message = fmt.Sprintf("%s: %s. What to do: %s.", a.Host, a.Message, a.Remedy)
	}
	if a.State.Is(reason.Published) {
		c.Message = strings.TrimSpace("DNS should have it by " + c.LastTransitionTime.Add(lag).UTC().Format(time.RFC3339) + ". " + c.Message)
	}
	stillCarries := func(node string) bool { return slices.Contains(a.Nodes, node) }
	if old := stored.condition(inDNS); found == notAsked && old.Status != "" && slices.ContainsFunc(stored.Nodes, stillCarries) {
		found = finding{old.Status, old.Reason, old.Message, ptr.Deref(stored.DNSExpectedTime, metav1.Time{}).Time}
	}
	return objectStatus{
		Host: a.Host, State: a.State, Carried: a.Carried, Nodes: a.Nodes, Objects: a.Objects[:min(len(a.Objects), maxObjects)],
		RemovalTime: optional(a.Until), DNSExpectedTime: optional(found.expected),
		Conditions: []metav1.Condition{c, dated(metav1.Condition{Type: inDNS, Status: found.status, Reason: found.reason, Message: found.message})},
	}
}

// optional returns a time as it is stored, or nil for the zero time.
func optional(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}
