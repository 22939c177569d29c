package nova

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"k8s.io/klog/v2"
)

const (
	requestTimeout = time.Minute

	// Dozens of calls may be under way at once, so only a page of servers may be large.
	maxReply = 1 << 20
	maxPage  = 16 << 20
)

// An operation is one of the calls that the product makes.
type operation struct {
	name, doing string // in metrics and in errors
	limit       int    // bytes of reply
}

var (
	authenticate    = operation{"authenticate", "logging in", maxReply}
	findServer      = operation{"get_server_id", "finding the server", maxReply}
	listServers     = operation{"list_servers", "listing servers", maxPage}
	getLimits       = operation{"get_limits", "reading the quota", maxReply}
	getMetadata     = operation{"get_metadata", "reading metadata", maxReply}
	updateMetadata  = operation{"update_metadata", "writing metadata", maxReply}
	deleteMetadatum = operation{"delete_metadatum", "deleting a metadata key", maxReply}
)

func (o operation) writes() bool { return o == updateMetadata || o == deleteMetadatum }

// An exchange is one use of gophercloud. It has a ProviderClient to itself: in a
// shared one, a write would wait for another call's login without knowing it.
type exchange struct {
	operation
	client  *Client
	server  ServerID // empty unless the operation is on one
	session *session
	began   time.Time // of the latest request
}

func (c *Client) exchange(op operation, server ServerID) *exchange {
	return &exchange{operation: op, client: c, server: server, began: time.Now()}
}

// run gives call a client for Nova, which renews its token if Nova refuses it.
func (x *exchange) run(ctx context.Context, call func(*gophercloud.ServiceClient) error) error {
	if (x.writes() || x.operation == getMetadata) && !isID(string(x.server)) {
		return errorf(Foreign, "%q is not a server id", x.server)
	}
	if err := x.join(ctx); err != nil {
		return err
	}
	compute := x.serviceClient(x.session.compute.URL)
	compute.ReauthFunc = func(ctx context.Context) error {
		_ = x.record(ctx, errors.New("the token was refused"))
		x.session.forget()
		if err := x.join(ctx); err != nil {
			return err
		}
		if x.session.compute.URL != compute.Endpoint { // gophercloud would take the new token to the old URL
			return errorf(Outage, "%s: the compute endpoint has changed", x.doing)
		}
		compute.SetToken(x.session.token)
		return nil
	}
	err := call(compute)
	if failed, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		return failed.ErrReauth
	}
	err = x.record(ctx, x.explain(ctx, err))
	// An endpoint that has moved never says that the token has expired.
	if err != nil && KindOf(err) == Outage && time.Since(x.session.began) > catalogLifetime {
		x.session.forget()
	}
	return err
}

// join takes the current session. A write that was held up is confirmed again.
func (x *exchange) join(ctx context.Context) error {
	s, waited, err := x.client.session(ctx)
	if err == nil && x.writes() && (waited || x.session != nil) {
		err = reconfirm(ctx)
	}
	x.session = s
	return err
}

func (x *exchange) serviceClient(endpoint string) *gophercloud.ServiceClient {
	provider := &gophercloud.ProviderClient{TokenID: x.session.token, HTTPClient: http.Client{
		Transport: x,
		Timeout:   requestTimeout,
		// A redirect would take the token or password along, or turn a write into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	provider.UserAgent.Prepend(strings.Fields(x.client.options.UserAgent)...)
	return &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: gophercloud.NormalizeURL(endpoint)}
}

// RoundTrip fails the reading of a reply that passes the limit, once decompressed.
func (x *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	x.began = time.Now()
	resp, err := x.session.account.transport.RoundTrip(req)
	if err == nil && resp.Body != nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, int64(x.limit))
		// The pager then hands over a page's bytes, not a tree of maps many times their size.
		resp.Header.Del("Content-Type")
	}
	return resp, err
}

// record counts the latest request, and returns its error.
func (x *exchange) record(ctx context.Context, err error) error {
	took, result := time.Since(x.began), "success"
	if err != nil {
		result = "error"
	}
	x.client.calls.WithLabelValues(x.name, result).Inc()
	x.client.durations.WithLabelValues(x.name).Observe(took.Seconds())
	klog.FromContext(ctx).V(4).Info("Called OpenStack", "operation", x.name, "server", x.server, "took", took, "err", err)
	return err
}
