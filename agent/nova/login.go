package nova

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"k8s.io/klog/v2"
)

const (
	// Refused credentials wait between logins: a whole cluster's failures can lock the account.
	firstLoginPause = 10 * time.Second
	maxLoginPause   = 15 * time.Minute

	reloadInterval  = 5 * time.Second
	catalogLifetime = time.Hour
)

// An account is one set of credentials and what Keystone has said of them.
// Changed credentials get a new account, and so start with no token and no pause.
type account struct {
	credentials
	transport http.RoundTripper
	session   atomic.Pointer[session] // nil before the first login, and once its token is of no use

	// Client.login guards the rest.
	failure   error // of the last login; the answer to calls that began before notBefore
	notBefore time.Time
	pause     time.Duration
}

// A session is what a login gave. It never changes.
type session struct {
	account *account
	began   time.Time
	token   string
	project string
	compute tokens.Endpoint
}

func newAccount(ctx context.Context, creds credentials, transport http.RoundTripper) *account {
	log := klog.FromContext(ctx)
	if creds.missingCA != "" {
		log.Info("The CA file is neither a key of the Secret nor a file here; trusting the system's roots", "caFile", creds.missingCA)
	}
	if creds.tls.insecure {
		log.Info("OpenStack's certificates are not verified", "because", creds.source.spell("insecure"))
	}
	if transport == nil {
		config, _ := creds.tls.config(creds.source) // checked when the credentials were read
		transport = newTransport(config)
	}
	return &account{credentials: creds, transport: transport}
}

// Reload reads the credentials again, unless it has just done so. If they have
// changed, the next call logs in with them; if they cannot be read, the old ones stay.
func (c *Client) Reload(ctx context.Context) {
	if !c.reading.TryLock() {
		return
	}
	defer c.reading.Unlock()
	if time.Since(c.readAt) < reloadInterval {
		return
	}
	switch creds, err := readCredentials(ctx, c.options.Secret); {
	case ctx.Err() != nil:
	case err != nil:
		klog.FromContext(ctx).Error(err, "Cannot read the OpenStack credentials again; keeping the old ones")
	case creds != c.account.Load().credentials:
		klog.FromContext(ctx).Info("The OpenStack credentials have changed")
		c.account.Store(newAccount(ctx, creds, c.options.Transport))
	}
	c.readAt = time.Now()
}

// session returns the current session, logging in if there is none, and whether
// it had to wait for a login, its own or another call's. gophercloud's AllowReauth
// would repeat the first credentials for ever, without a pause.
func (c *Client) session(ctx context.Context) (_ *session, waited bool, _ error) {
	if s := c.account.Load().session.Load(); s != nil {
		return s, false, nil
	}
	began := time.Now()
	select {
	case c.login <- struct{}{}:
		defer func() { <-c.login }()
	case <-ctx.Done():
		return nil, true, errorf(Outage, "%s: %w", authenticate.doing, ctx.Err())
	}
	if s := c.account.Load().session.Load(); s != nil {
		return s, true, nil
	}
	c.Reload(ctx)
	a := c.account.Load()
	if began.Before(a.notBefore) {
		return nil, true, a.failure
	}
	s, err := c.logIn(ctx, a)
	f, ours := errors.AsType[*Error](err)
	switch answered := ours && f.status != 0; {
	case err == nil:
		a.pause, a.notBefore = 0, time.Time{}
		a.session.Store(s)
		return s, true, nil
	case answered && a.refusedBy(f):
		a.pause = min(max(2*a.pause, firstLoginPause), maxLoginPause)
		a.notBefore = time.Now().Add(a.pause - rand.N(a.pause/10)) //nolint:gosec // Jitter.
		a.failure = errorf(Outage, "%w: check %s", err, a.suspects(f.status))
	case ctx.Err() != nil: // its caller gave up, which says nothing to the others
		return nil, true, err
	case answered && !f.native && f.status <= http.StatusMethodNotAllowed:
		a.notBefore, a.failure = time.Now(), errorf(Outage, "%w: if this lasts, check %s", err, a.source.spell("auth_url"))
	default:
		a.notBefore, a.failure = time.Now(), err
	}
	return nil, true, a.failure
}

// forget makes the next call log in, unless another call has seen to that.
func (s *session) forget() { s.account.session.CompareAndSwap(s, nil) }

// refusedBy reports whether f is Keystone's no to these credentials. An
// application credential or token that it does not know gets 404.
func (a *account) refusedBy(f *Error) bool {
	return f.status == http.StatusUnauthorized ||
		f.native && (f.status == http.StatusForbidden || f.status == http.StatusNotFound && a.auth.Password == "")
}

// logIn does without openstack.Authenticate, which cuts a path such as /dev1/identity at "v1".
func (c *Client) logIn(ctx context.Context, a *account) (*session, error) {
	s := &session{account: a, began: time.Now()}
	x := c.exchange(authenticate, "")
	x.session = s
	result := tokens.Create(ctx, x.serviceClient(a.auth.IdentityEndpoint), a.authOptions())
	s.token, _ = result.ExtractTokenID() // its error is that of the next two
	project, projectErr := result.ExtractProject()
	catalog, err := result.ExtractServiceCatalog()
	if err = cmp.Or(projectErr, err); err == nil && s.token == "" {
		err = errors.New("the reply has no token")
	}
	if err := x.record(ctx, x.explain(ctx, err)); err != nil {
		return nil, err
	}
	if s.compute, err = a.findCompute(ctx, catalog); err != nil {
		return nil, x.explain(ctx, err)
	}
	if project != nil {
		s.project = s.clean(cmp.Or(project.Name, project.ID))
	}
	klog.FromContext(ctx).V(2).Info("Logged in to OpenStack", "project", s.project, "compute", s.clean(s.compute.URL))
	return s, nil
}

var computeVersion = regexp.MustCompile(`[^/]/v2(\.\d+)?/`)

// findCompute settles the region before gophercloud looks in the catalog, as it
// would take the first of several, and in the wrong one every server looks gone.
func (c credentials) findCompute(ctx context.Context, catalog *tokens.ServiceCatalog) (e tokens.Endpoint, err error) {
	var offered, regions []string
	for _, service := range catalog.Entries {
		if service.Type != "compute" {
			continue
		}
		for _, offer := range service.Endpoints {
			offered = append(offered, regionOf(offer)+"/"+offer.Interface)
			if offer.Interface == string(c.visibility) && (c.region == "" || inRegion(offer, c.region)) {
				e, regions = offer, append(regions, regionOf(offer))
			}
		}
	}
	if len(slices.Compact(regions)) > 1 {
		if c.region != "" || c.defaultRegion == "" {
			return e, fmt.Errorf("the cloud has several regions: set %s; the catalog has %v", c.source.spell("region_name"), offered)
		}
		c.region = c.defaultRegion
		return c.findCompute(ctx, catalog)
	}
	// With no Version there is no discovery, which leaves a bare URL bare all the same.
	opts := gophercloud.EndpointOpts{Type: "compute", Region: cmp.Or(regionOf(e), c.region), Availability: c.visibility}
	if e.URL, err = openstack.V3Endpoint(ctx, nil, catalog, opts); err != nil {
		return e, fmt.Errorf("no %s compute endpoint for region %q: check %s, %s and the project; the catalog has %v",
			c.visibility, c.region, c.source.spell("region_name"), c.source.spell("interface"), offered)
	}
	if e.URL = strings.TrimRight(e.URL, "/") + "/"; !computeVersion.MatchString(e.URL) {
		e.URL += "v2.1/"
	}
	return e, nil
}

func regionOf(e tokens.Endpoint) string { return cmp.Or(e.RegionID, e.Region) }

func inRegion(e tokens.Endpoint, region string) bool {
	return strings.EqualFold(e.Region, region) || strings.EqualFold(e.RegionID, region)
}
