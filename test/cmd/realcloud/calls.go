package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// tryCalls makes each of the product's calls that opening the cloud has not. It
// writes a key that LANDB does not read, and deletes it again.
func (c *cloud) tryCalls(ctx context.Context) error {
	const key = "realcloud-scratch"
	_, quotaErr := c.client.Quota(ctx)
	listed, listErr := c.client.List(ctx, nil)
	if err := errors.Join(quotaErr, listErr); err != nil {
		return err
	}
	for _, s := range c.servers {
		if !slices.ContainsFunc(listed, func(l nova.Server) bool { return l.ID == s.id }) {
			return fmt.Errorf("%s is not listed", s.node)
		}
		if _, err := c.client.Update(ctx, s.id, landb.Metadata{key: "x"}); err != nil {
			return err
		}
		if err := c.client.Delete(ctx, s.id, key); err != nil {
			return err
		}
	}
	if err := c.check(ctx, nil, ""); err != nil {
		return err
	}
	fmt.Println("ok   every call is allowed")
	return nil
}
