package claim

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"landb-alias-agent/agent/landb"
)

// ErrConflict means that a Lease was taken, changed or deleted since it was read.
var ErrConflict = errors.New("the Lease has changed")

// Store is where the Leases are kept. It bypasses any cache, and a write that finds
// a Lease other than it expects fails with ErrConflict.
type Store interface {
	Claims(context.Context) ([]Lease, error)
	// NodeLease returns nil if the node has none.
	NodeLease(ctx context.Context, node string) (*Lease, error)
	Create(context.Context, Lease) (Lease, error)
	// Update always makes a new version, so it proves that the Lease is still held, and nobody who noted the old one can delete it.
	Update(context.Context, Lease) (Lease, error)
	// Delete takes a Lease that is already gone for no error.
	Delete(context.Context, Lease) error
}

// Client is the Store in the API server.
type Client struct {
	Leases coordinationclient.LeaseInterface
}

// Claims implements Store.
func (c Client) Claims(ctx context.Context) ([]Lease, error) {
	list, err := c.Leases.List(ctx, metav1.ListOptions{LabelSelector: ClaimsSelector})
	if err != nil {
		return nil, fmt.Errorf("listing suffix claims: %w", err)
	}
	var claims []Lease
	for i := range list.Items {
		if l, ours := Read(&list.Items[i]); ours && l.IsClaim() {
			claims = append(claims, l)
		}
	}
	return claims, nil
}

// NodeLease implements Store. One whose holder has been edited counts as the node's, with no report.
func (c Client) NodeLease(ctx context.Context, node string) (*Lease, error) {
	l := Lease{Number: landb.NoSuffix, Holder: Holder{Node: node}}
	object, err := c.Leases.Get(ctx, l.Name(), metav1.GetOptions{})
	if IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, classify("reading", l, err, false)
	}
	if read, ours := Read(object); ours {
		l = read
	}
	l.UID, l.Version = object.UID, object.ResourceVersion
	return &l, nil
}

// Create implements Store.
func (c Client) Create(ctx context.Context, l Lease) (Lease, error) {
	object, err := c.Leases.Create(ctx, l.object(time.Now()), metav1.CreateOptions{})
	return l.stored(object, classify("taking", l, err, apierrors.IsAlreadyExists(err)))
}

// Update implements Store.
func (c Client) Update(ctx context.Context, l Lease) (Lease, error) {
	object, err := c.Leases.Update(ctx, l.object(time.Now()), metav1.UpdateOptions{})
	return l.stored(object, classify("confirming", l, err, apierrors.IsConflict(err) || IsNotFound(err)))
}

// Delete implements Store.
func (c Client) Delete(ctx context.Context, l Lease) error {
	err := c.Leases.Delete(ctx, l.Name(), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &l.UID, ResourceVersion: &l.Version}})
	if IsNotFound(err) {
		return nil
	}
	return classify("releasing", l, err, apierrors.IsConflict(err))
}

// IsNotFound takes the API server's own 404, and not a proxy's page.
func IsNotFound(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

func classify(doing string, l Lease, err error, conflict bool) error {
	if err == nil {
		return nil
	}
	if conflict {
		err = ErrConflict
	}
	return fmt.Errorf("%s Lease %s: %w", doing, l.Name(), err)
}

func (l Lease) stored(object *coordinationv1.Lease, err error) (Lease, error) {
	if err == nil {
		l.UID, l.Version, l.sameReport = object.UID, object.ResourceVersion, false
	}
	return l, err
}
