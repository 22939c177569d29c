package connect

import (
	"context"
	"encoding/json"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/cmd/internal/settings"
	"landb-alias-agent/leader/election"
)

// settingsAnnotation holds a record as JSON. Every later release must be able to read it.
const settingsAnnotation = "landb.cern.ch/settings"

// record is a leader's settings.
type record struct {
	Settings settings.Values `json:"settings"`
}

// recordingLeases adds the settings to each Lease that it writes, at the cost of no request.
type recordingLeases struct {
	coordinationclient.LeaseInterface
	settings settings.Values
}

func (r recordingLeases) Leases(string) coordinationclient.LeaseInterface { return r }

func (r recordingLeases) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return r.LeaseInterface.Create(ctx, r.annotated(lease), options)
}

func (r recordingLeases) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return r.LeaseInterface.Update(ctx, r.annotated(lease), options)
}

func (r recordingLeases) annotated(lease *coordinationv1.Lease) *coordinationv1.Lease {
	text, _ := json.Marshal(record{r.settings}) // strings cannot fail to encode
	lease = lease.DeepCopy()
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, settingsAnnotation, string(text))
	return lease
}

// LeaderLock returns the leader's Lease. While this agent holds it, it carries the agent's settings.
func (k *Kubernetes) LeaderLock() resourcelock.Interface {
	s := k.settings
	return election.NewLock(recordingLeases{k.Coordination.Leases(s.Namespace), s.Record()}, s.Namespace, s.NodeName)
}

// Leader is what the leader's Lease says.
type Leader struct {
	// Exists is set if there is such a Lease, so that agents run or once did.
	Exists bool
	// Settings are those of the holder, or of the one that vacated the Lease. They are nil if it recorded none.
	Settings settings.Values
}

// Leader reads the leader's Lease once.
func (k *Kubernetes) Leader(ctx context.Context) (Leader, error) {
	lease, err := k.Coordination.Leases(k.settings.Namespace).Get(ctx, election.LeaseName, metav1.GetOptions{})
	if claim.IsNotFound(err) {
		return Leader{}, nil
	} else if err != nil {
		return Leader{}, fmt.Errorf("reading the agents' settings: %w", err)
	}
	var r record
	if json.Unmarshal([]byte(lease.Annotations[settingsAnnotation]), &r) != nil {
		r = record{}
	}
	return Leader{Exists: true, Settings: r.Settings}, nil
}
