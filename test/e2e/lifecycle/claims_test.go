package lifecycle

import (
	"errors"
	"testing"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/test/internal/testbed"
)

// The simulation keeps claims in a model, and relies on real Leases to behave so.
func TestAClaimChangesOnlyAtTheVersionThatWasSeen(t *testing.T) {
	c, ctx := start(t), t.Context()
	leases := claim.Client{Leases: c.Client.CoordinationV1().Leases(testbed.Namespace)}
	wantConflict := func(what string, err error) {
		t.Helper()
		if !errors.Is(err, claim.ErrConflict) {
			t.Errorf("%s gave %v, want a conflict", what, err)
		}
	}
	rival := claim.Lease{Holder: claim.Holder{Node: "node-2", Server: "server-2"}}

	noted, err := leases.Create(ctx, claim.Lease{Holder: claim.Holder{Node: "node-1", Server: "server-1"}})
	c.Must(err)
	_, err = leases.Create(ctx, rival)
	wantConflict("taking a number that is held", err)

	confirmed, err := leases.Update(ctx, noted)
	c.Must(err)
	wantConflict("revoking a claim that was confirmed since", leases.Delete(ctx, noted))
	_, err = leases.Update(ctx, noted)
	wantConflict("confirming an old version", err)

	c.Must(leases.Delete(ctx, confirmed))
	c.Must(leases.Delete(ctx, confirmed))
	_, err = leases.Update(ctx, confirmed)
	wantConflict("confirming a revoked claim", err)

	_, err = leases.Create(ctx, rival)
	c.Must(err)
	_, err = leases.Update(ctx, confirmed)
	wantConflict("confirming a number that another has taken", err)
	wantConflict("releasing a number that another has taken", leases.Delete(ctx, confirmed))
	c.WaitForClaims(testbed.Claims{0: "node-2"})
}
