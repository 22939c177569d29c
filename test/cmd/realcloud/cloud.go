package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"landb-alias-agent/agent/nova"
	"landb-alias-agent/test/internal/testbed"
)

// cloud is the scratch servers, in the order in which their nodes are numbered.
type cloud struct {
	client  *nova.Client
	servers []server
}

type server struct {
	node string
	id   nova.ServerID
	// foreign is the metadata that it came with, none of which may change.
	foreign map[string]string
}

func owned(key string) bool {
	return strings.HasPrefix(key, testbed.AliasKey) || key == testbed.SetKey || key == testbed.OwnerKey
}

func openCloud(ctx context.Context, l login, names []string) (*cloud, error) {
	client, err := l.client(ctx)
	if err != nil {
		return nil, err
	}
	c := &cloud{client: client}
	for _, name := range names {
		s := server{node: strings.ToLower(name)}
		if s.id, err = client.Find(ctx, nova.Locator{NodeName: s.node}); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(c.servers, func(other server) bool { return other.id == s.id }) {
			return nil, fmt.Errorf("%s is named twice", name)
		}
		if s.foreign, err = client.Metadata(ctx, s.id); err != nil {
			return nil, err
		}
		for key := range s.foreign {
			if owned(key) {
				return nil, fmt.Errorf("%s is no scratch server: it carries %s, which the agents would remove", name, key)
			}
		}
		c.servers = append(c.servers, s)
	}
	slices.SortFunc(c.servers, func(a, b server) int { return strings.Compare(a.node, b.node) })
	return c, nil
}

// check compares the whole metadata of each server with want.
func (c *cloud) check(ctx context.Context, want testbed.State, owner string) error {
	for _, s := range c.servers {
		keys := map[string]string{}
		maps.Copy(keys, s.foreign)
		for key, value := range map[string]string{testbed.AliasKey: strings.Join(want[s.node].Aliases, ","), testbed.SetKey: want[s.node].Sets} {
			if value != "" {
				keys[key], keys[testbed.OwnerKey] = value, owner
			}
		}
		got, err := c.client.Metadata(ctx, s.id)
		if err != nil {
			return err
		}
		if !maps.Equal(got, keys) {
			return fmt.Errorf("%s carries %v, want %v", s.node, got, keys)
		}
	}
	return nil
}

// wipe removes what a run that failed has left on the servers that it marked.
func (c *cloud) wipe(ctx context.Context, owner string) error {
	var errs []error
	for _, s := range c.servers {
		metadata, err := c.client.Metadata(ctx, s.id)
		errs = append(errs, err)
		for key := range metadata {
			if owned(key) && metadata[testbed.OwnerKey] == owner {
				errs = append(errs, c.client.Delete(ctx, s.id, key))
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("the servers may still carry keys of this run: %w", err)
	}
	return nil
}
