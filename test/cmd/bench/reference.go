package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// reference makes bare calls to a cloud of its own, which is as slow as the
// agents' and reached in the same way. It is for one measure at a time.
type reference struct {
	cloud  *standin.Cloud
	writes *writeClock
	nova   *gophercloud.ServiceClient
	server *standin.Server
	// written makes each alias a new one.
	written int
}

// call is one request to Nova.
type call struct {
	method, path string
	metadata     map[string]string
}

func newReference(ctx context.Context) (_ *reference, err error) {
	cloud := standin.New()
	defer func() {
		if err != nil {
			cloud.Close()
		}
	}()
	if err := cloud.Listen("127.0.0.1:0"); err != nil {
		return nil, err
	}
	c := cloud.Credentials()
	provider, err := openstack.AuthenticatedClient(ctx, gophercloud.AuthOptions{
		IdentityEndpoint: c.AuthURL, UserID: c.UserID, Password: c.Password, TenantID: c.ProjectID,
	})
	if err != nil {
		return nil, err
	}
	nova, err := openstack.NewComputeV2(provider, gophercloud.EndpointOpts{Region: c.Region})
	if err != nil {
		return nil, err
	}
	cloud.SetLatency(novaLatency)
	return &reference{cloud: cloud, writes: newWriteClock(cloud), nova: nova, server: cloud.AddServer("floor")}, nil
}

func get(s *standin.Server) call {
	return call{method: http.MethodGet, path: "servers/" + s.ID + "/metadata"}
}

func (r *reference) post(s *standin.Server) call {
	r.written++
	return call{http.MethodPost, get(s).path, map[string]string{testbed.AliasKey: fmt.Sprintf("app-%d--load-0-", r.written)}}
}

// time makes the calls in turn, and returns how long it was until the last write was applied.
func (r *reference) time(ctx context.Context, calls ...call) (time.Duration, error) {
	start := time.Now()
	for _, c := range calls {
		if err := r.send(ctx, c); err != nil {
			return 0, fmt.Errorf("%s %s: %w", c.method, c.path, err)
		}
	}
	return r.writes.last().Sub(start), nil
}

func (r *reference) send(ctx context.Context, c call) (err error) {
	var body []byte
	if c.metadata != nil {
		if body, err = json.Marshal(map[string]map[string]string{"metadata": c.metadata}); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, c.method, r.nova.Endpoint+c.path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-Auth-Token", r.nova.Token())
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = errors.New(response.Status)
	}
	return err
}

// floor is the least that a change can take: one GET and one POST.
func (r *reference) floor(ctx context.Context) (time.Duration, error) {
	return r.time(ctx, get(r.server), r.post(r.server))
}

// clearingFloor is the least that clearing a server can take: one GET, and a DELETE for each of two keys.
func (r *reference) clearingFloor(ctx context.Context) (time.Duration, error) {
	r.server.SetMetadata(map[string]string{testbed.AliasKey: "dead--load-0-", testbed.OwnerKey: "floor"})
	read := get(r.server)
	return r.time(ctx, read,
		call{method: http.MethodDelete, path: read.path + "/" + testbed.AliasKey},
		call{method: http.MethodDelete, path: read.path + "/" + testbed.OwnerKey})
}

// baseline replays a central controller's calls for one event: for every Node in
// turn, two look-ups by name and two reads, and a write on an ingress node. Those
// stand evenly among the others. It returns the time to the last write, and the calls in all.
func (r *reference) baseline(ctx context.Context, nodes, ingress int) (time.Duration, int, error) {
	isIngress := map[int]bool{}
	for i := range ingress {
		isIngress[(i+1)*nodes/(ingress+1)] = true
	}
	var calls []call
	for i := range nodes {
		server := r.cloud.AddServer(fmt.Sprintf("replay-%d-%04d", nodes, i))
		defer server.Delete()
		lookUp := call{method: http.MethodGet, path: "servers/detail?" + url.Values{"name": {"^" + server.Name + "$"}}.Encode()}
		calls = append(calls, lookUp, get(server), lookUp, get(server))
		if isIngress[i] {
			calls = append(calls, r.post(server))
		}
	}
	took, err := r.time(ctx, calls...)
	return took, len(calls), err
}
