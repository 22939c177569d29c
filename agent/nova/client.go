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
	"strings"
	"sync"
	"time"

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

	mu      sync.Mutex // also guards the account's state; never held across I/O
	account *account
	readAt  time.Time // when the credentials were last read
	reading bool
}

// New reads and checks the credentials. The first call logs in.
func New(ctx context.Context, o Options) (*Client, error) {
	creds, err := readCredentials(ctx, o.Secret)
	if err != nil {
		return nil, err
	}
	metrics := promauto.With(o.Registerer)
	return &Client{
		options: o,
		account: newAccount(ctx, creds, o.Transport),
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
	}, nil
}

// Find returns the id of a Node's server. A providerID is taken at its word if
// its region is ours, so the server may not exist.
func (c *Client) Find(ctx context.Context, l Locator) (ServerID, error) {
	if l.ByName() {
		named, err := c.list(ctx, findServer, url.Values{"name": {l.namePattern()}}, nil)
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
	if !s.compute.in(region) {
		return "", errorf(Foreign, "providerID %q is not in region %q, where the compute endpoint is: check %s",
			l.ProviderID, s.compute.region(), s.account.source.spell("region_name"))
	}
	return id, nil
}

// Metadata returns all of a server's metadata. It is never nil without an error.
func (c *Client) Metadata(ctx context.Context, id ServerID) (landb.Metadata, error) {
	var reply metadataBody
	if err := c.call(ctx, request{operation: getMetadata, server: id, reply: &reply}); err != nil {
		return nil, err
	}
	return reply.Metadata, nil
}

// Update merges keys into a server's metadata, and returns the whole result.
func (c *Client) Update(ctx context.Context, id ServerID, keys landb.Metadata) (landb.Metadata, error) {
	if keys == nil {
		keys = landb.Metadata{}
	}
	var reply metadataBody
	if err := c.call(ctx, request{operation: updateMetadata, server: id, body: metadataBody{keys}, reply: &reply}); err != nil {
		return nil, err
	}
	return reply.Metadata, nil
}

// keyPattern is Nova's rule for keys, less those that a URL reads as . or ..
var keyPattern = regexp.MustCompile(`^\.*[\w: -][\w:. -]*$`)

// Delete removes one key. That the key is not there is no error.
func (c *Client) Delete(ctx context.Context, id ServerID, key string) error {
	if !keyPattern.MatchString(key) {
		return errorf(Outage, "%q is not a metadata key that can be deleted", key)
	}
	return c.call(ctx, request{operation: deleteMetadatum, server: id, suffix: "/" + url.PathEscape(key)})
}

// List returns the project's servers with their metadata. Nova leaves out a
// cell that is slow to answer, so a server that is missing may not be gone.
// After each page it calls progress, unless nil, with the count so far.
func (c *Client) List(ctx context.Context, progress func(servers int)) ([]Server, error) {
	return c.list(ctx, listServers, url.Values{}, progress)
}

// list builds each page's URL itself: a link could send the token anywhere.
func (c *Client) list(ctx context.Context, op operation, query url.Values, progress func(int)) ([]Server, error) {
	query.Set("limit", "1000")
	var servers []Server
	seen := map[ServerID]bool{}
	for {
		page := serverPage{detailed: op == listServers}
		if err := c.call(ctx, request{operation: op, suffix: "?" + query.Encode(), reply: &page}); err != nil {
			return nil, err
		}
		before := len(servers)
		for _, s := range page.Servers {
			query.Set("marker", string(s.ID))
			if s.ID = ServerID(strings.ToLower(string(s.ID))); !seen[s.ID] {
				seen[s.ID] = true
				servers = append(servers, s)
			}
		}
		if progress != nil {
			progress(len(servers))
		}
		switch {
		case !page.hasNext():
			return servers, nil
		case len(servers) == before:
			return nil, errorf(Outage, "%s: Nova's pages do not advance", op.doing)
		case len(servers) > maxServers:
			return nil, errorf(Outage, "%s: the project has more than %d servers", op.doing, maxServers)
		}
	}
}

// defaultQuota is Nova's own default.
const defaultQuota = 128

// Quota returns how many metadata keys a server may hold; math.MaxInt32 if there
// is no limit. Nova reports 0 for a unified limit that is neither registered nor
// enforced, so 0 is taken as unknown, and gives Nova's default.
func (c *Client) Quota(ctx context.Context) (int, error) {
	var reply limitsBody
	if err := c.call(ctx, request{operation: getLimits, reply: &reply}); err != nil {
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
	if s.compute.region() == "" {
		return s.project, nil
	}
	return fmt.Sprintf("%s (%s)", s.project, s.compute.region()), nil
}

type metadataBody struct {
	Metadata landb.Metadata `json:"metadata"`
}

func (b *metadataBody) check() error {
	if b.Metadata == nil {
		return errors.New("the reply has no metadata")
	}
	return nil
}

type serverPage struct {
	Servers  []Server
	Links    []struct{ Rel string } `json:"servers_links"`
	detailed bool
}

func (p *serverPage) check() error {
	if p.Servers == nil {
		return errors.New("the reply has no list of servers")
	}
	for _, s := range p.Servers {
		if !idPattern.MatchString(string(s.ID)) || p.detailed && s.Metadata == nil {
			return errors.New("the reply has a server without its id or metadata")
		}
	}
	return nil
}

func (p *serverPage) hasNext() bool {
	for _, link := range p.Links {
		if link.Rel == "next" {
			return true
		}
	}
	return false
}

type limitsBody struct {
	Limits struct {
		Absolute struct{ MaxServerMeta *int32 }
	}
}

func (b *limitsBody) check() error {
	if b.Limits.Absolute.MaxServerMeta == nil {
		return errors.New("the reply has no maxServerMeta")
	}
	return nil
}
