package suffix

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// The stored form of a claim. Every later release must be able to read it.
const (
	leasePrefix          = "landb-suffix-"
	serverAnnotation     = "landb.cern.ch/server-id"
	refusedAnnotation    = "landb.cern.ch/refused"
	overQuotaAnnotation  = "landb.cern.ch/over-quota"
	reportAnnotation     = "landb.cern.ch/report"
	challengedAnnotation = "landb.cern.ch/challenged"
)

// Leases keeps claims in the API server. A write that finds a claim other than
// it expects fails with ErrConflict.
type Leases struct {
	Client coordinationclient.LeaseInterface
}

// List reads every claim, bypassing any cache.
func (l Leases) List(ctx context.Context) ([]Claim, error) {
	list, err := l.Client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing suffix claims: %w", err)
	}
	var claims []Claim
	for i := range list.Items {
		claims = append(claims, ReadLease(&list.Items[i])...)
	}
	return claims, nil
}

// Create takes a number.
func (l Leases) Create(ctx context.Context, c Claim) (Claim, error) {
	lease, err := l.Client.Create(ctx, c.lease(), metav1.CreateOptions{})
	return c.stored(lease, classify("taking", c, err, apierrors.IsAlreadyExists(err)))
}

// Update proves that a claim is still held, and stores its report. It always
// makes a new version, so a leader that noted the old one cannot delete the claim.
func (l Leases) Update(ctx context.Context, c Claim) (Claim, error) {
	lease, err := l.Client.Update(ctx, c.lease(), metav1.UpdateOptions{})
	return c.stored(lease, classify("confirming", c, err, apierrors.IsConflict(err) || isGone(err)))
}

// Delete gives a number back. A claim that is already gone is no error.
func (l Leases) Delete(ctx context.Context, c Claim) error {
	err := l.Client.Delete(ctx, leaseName(c.Number), metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &c.UID, ResourceVersion: &c.Version},
	})
	if isGone(err) {
		return nil
	}
	return classify("releasing", c, err, apierrors.IsConflict(err))
}

// isGone takes the API server's own 404, and not a proxy's page.
func isGone(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

func classify(doing string, c Claim, err error, conflict bool) error {
	if err == nil {
		return nil
	}
	if conflict {
		err = ErrConflict
	}
	return fmt.Errorf("%s Lease %s: %w", doing, leaseName(c.Number), err)
}

func (c Claim) stored(lease *coordinationv1.Lease, err error) (Claim, error) {
	if err == nil {
		c.UID, c.Version = lease.UID, lease.ResourceVersion
	}
	return c, err
}

func leaseName(n landb.Suffix) string { return leasePrefix + strconv.Itoa(int(n)) }

// lease carries the UID because an update creates a missing Lease unless it names one.
func (c Claim) lease() *coordinationv1.Lease {
	annotations := c.Report.annotations()
	annotations[serverAnnotation] = string(c.Holder.Server)
	if c.Challenged {
		annotations[challengedAnnotation] = "true"
	}
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: leaseName(c.Number), UID: c.UID, ResourceVersion: c.Version, Annotations: annotations},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &c.Holder.Node, RenewTime: &metav1.MicroTime{Time: time.Now()}},
	}
}

// ReadLease returns the claim that a Lease stands for: one, or none for any other Lease.
func ReadLease(lease *coordinationv1.Lease) []Claim {
	n, err := strconv.Atoi(strings.TrimPrefix(lease.Name, leasePrefix))
	if err != nil || n < 0 || lease.Name != leaseName(landb.Suffix(n)) {
		return nil
	}
	return []Claim{{
		Number:     landb.Suffix(n),
		Holder:     Holder{ptr.Deref(lease.Spec.HolderIdentity, ""), nova.ServerID(lease.Annotations[serverAnnotation])},
		Report:     readReport(lease.Annotations),
		Challenged: metav1.HasAnnotation(lease.ObjectMeta, challengedAnnotation),
		UID:        lease.UID,
		Version:    lease.ResourceVersion,
	}}
}
