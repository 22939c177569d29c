// Package nova finds a Node's server and reads and writes its metadata. It owns
// the OpenStack credentials, from reading them to replacing them when they are
// rotated.
package nova

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"landb-alias-agent/agent/landb"
)

// Options configures a Client.
type Options struct {
	// Secret reads the data of the Secret that holds the credentials. If it is nil,
	// they come from OS_CLOUD, or else from the other OS_* variables.
	Secret     func(context.Context) (map[string][]byte, error)
	Registerer prometheus.Registerer // may be nil
	UserAgent  string
	Transport  http.RoundTripper // nil for the network
}

// Client calls Nova. It is safe for concurrent use: calls share one login and
// otherwise never wait for each other. It repeats a request only after renewing
// an expired token; all other retries are the caller's.
type Client struct {
	options   Options
	calls     *prometheus.CounterVec
	durations *prometheus.HistogramVec

	account atomic.Pointer[account]
	login   chan struct{} // a lock that a context can stop waiting for

	reading sync.Mutex
	readAt  time.Time // when the credentials were last read
}

// New reads and checks the credentials. The first call logs in.
func New(ctx context.Context, o Options) (*Client, error) {
	creds, err := readCredentials(ctx, o.Secret)
	if err != nil {
		return nil, err
	}
	metrics := promauto.With(o.Registerer)
	c := &Client{
		options: o,
		login:   make(chan struct{}, 1),
		readAt:  time.Now(),
		calls: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "landb_openstack_api_calls_total",
			Help: "Requests sent to OpenStack, by operation and result.",
		}, []string{"operation", "result"}),
		durations: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "landb_openstack_api_duration_seconds",
			Help:    "Time that OpenStack took to answer a request.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
		}, []string{"operation"}),
	}
	c.account.Store(newAccount(ctx, creds, o.Transport))
	return c, nil
}

// Find returns the id of a Node's server. A providerID is taken at its word if
// its region is ours, so the server may not exist.
func (c *Client) Find(ctx context.Context, l Locator) (ServerID, error) {
	if l.ByName() {
		named, err := c.list(ctx, findServer, servers.ListSimple, l.namePattern(), nil)
		if err != nil {
			return "", err
		}
		server, err := l.Among(named)
		return server.ID, err
	}
	region, id, err := l.parse()
	if err != nil || region == "" {
		return id, err
	}
	s, _, err := c.session(ctx)
	if err != nil {
		return "", err
	}
	if !inRegion(s.compute, region) {
		return "", errorf(Foreign, "providerID %q is not in region %q, where the compute endpoint is: check %s",
			l.ProviderID, regionOf(s.compute), s.account.source.spell("region_name"))
	}
	return id, nil
}

// Metadata returns all of a server's metadata. It is never nil without an error.
func (c *Client) Metadata(ctx context.Context, id ServerID) (landb.Metadata, error) {
	return c.exchange(getMetadata, id).metadata(ctx, func(compute *gophercloud.ServiceClient) (map[string]string, error) {
		return servers.Metadata(ctx, compute, string(id)).Extract()
	})
}

// Update merges keys into a server's metadata, and returns the whole result.
func (c *Client) Update(ctx context.Context, id ServerID, keys landb.Metadata) (landb.Metadata, error) {
	if keys == nil {
		keys = landb.Metadata{}
	}
	return c.exchange(updateMetadata, id).metadata(ctx, func(compute *gophercloud.ServiceClient) (map[string]string, error) {
		return servers.UpdateMetadata(ctx, compute, string(id), servers.MetadataOpts(keys)).Extract()
	})
}

// metadata never reads a page from something other than Nova as "empty".
func (x *exchange) metadata(ctx context.Context, call func(*gophercloud.ServiceClient) (map[string]string, error)) (landb.Metadata, error) {
	var metadata landb.Metadata
	err := x.run(ctx, func(compute *gophercloud.ServiceClient) error {
		reply, err := call(compute)
		if err != nil || reply == nil {
			return cmp.Or(err, errors.New("the reply has no metadata"))
		}
		metadata = reply
		return nil
	})
	return metadata, err
}

// keyPattern is Nova's rule for keys, less those that a URL reads as . or ..
var keyPattern = regexp.MustCompile(`^\.*[\w: -][\w:. -]*$`)

// Delete removes one key. That the key is not there is no error.
func (c *Client) Delete(ctx context.Context, id ServerID, key string) error {
	if !keyPattern.MatchString(key) {
		return errorf(Outage, "%q is not a metadata key that can be deleted", key)
	}
	return c.exchange(deleteMetadatum, id).run(ctx, func(compute *gophercloud.ServiceClient) error {
		return servers.DeleteMetadatum(ctx, compute, string(id), url.PathEscape(key)).ExtractErr()
	})
}

// defaultQuota is Nova's own default.
const defaultQuota = 128

// Quota returns how many metadata keys a server may hold; math.MaxInt32 if there
// is no limit. Nova reports 0 for a unified limit that is neither registered nor
// enforced, so 0 is taken as unknown, and gives Nova's default.
func (c *Client) Quota(ctx context.Context) (int, error) {
	var reply struct { // limits.Limits cannot tell 0 from no answer
		Limits struct {
			Absolute struct{ MaxServerMeta *int32 }
		}
	}
	err := c.exchange(getLimits, "").run(ctx, func(compute *gophercloud.ServiceClient) error {
		if err := limits.Get(ctx, compute, nil).ExtractInto(&reply); err != nil || reply.Limits.Absolute.MaxServerMeta == nil {
			return cmp.Or(err, errors.New("the reply has no maxServerMeta"))
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if quota := *reply.Limits.Absolute.MaxServerMeta; quota >= 0 {
		return cmp.Or(int(quota), defaultQuota), nil
	}
	return math.MaxInt32, nil
}

// Project names the project and region that the credentials lead to, for people to read.
func (c *Client) Project(ctx context.Context) (string, error) {
	s, _, err := c.session(ctx)
	if err != nil {
		return "", err
	}
	if region := regionOf(s.compute); region != "" {
		return fmt.Sprintf("%s (%s)", s.project, region), nil
	}
	return s.project, nil
}
