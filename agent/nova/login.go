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
	"time"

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

	login     *login // the latest; nil before the first, and once its token is of no use
	pause     time.Duration
	notBefore time.Time
}

// A login is shared by all the calls that need it. Its other fields are set before done closes.
type login struct {
	done      chan struct{}
	session   *session
	err       error
	abandoned bool // its caller gave up, which says nothing to the others
}

// A session is what a login gave. It never changes.
type session struct {
	account *account
	began   time.Time
	token   string
	project string
	compute endpoint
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
	c.mu.Lock()
	if c.reading || time.Since(c.readAt) < reloadInterval {
		c.mu.Unlock()
		return
	}
	c.reading = true
	current := c.account
	c.mu.Unlock()

	switch creds, err := readCredentials(ctx, c.options.Secret); {
	case ctx.Err() != nil:
	case err != nil:
		klog.FromContext(ctx).Error(err, "Cannot read the OpenStack credentials again; keeping the old ones")
	case creds != current.credentials:
		klog.FromContext(ctx).Info("The OpenStack credentials have changed")
		current = newAccount(ctx, creds, c.options.Transport)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.account, c.reading, c.readAt = current, false, time.Now()
}

// session returns the current session, logging in if there is none, and whether
// it had to wait for a login, its own or another call's.
func (c *Client) session(ctx context.Context) (_ *session, waited bool, _ error) {
	for {
		c.mu.Lock()
		l := c.account.login
		needed := l == nil || l.err != nil
		waited = waited || needed || l.session == nil
		c.mu.Unlock()
		if needed {
			c.Reload(ctx)
			l = c.joinLogin(ctx)
		}
		select {
		case <-l.done:
			if !l.abandoned {
				return l.session, waited, l.err
			}
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil, waited, errorf(Outage, "%s: %w", authenticate.doing, ctx.Err())
		}
	}
}

// joinLogin returns the login that is under way, has succeeded or was refused a
// short while ago. Failing that, it logs in.
func (c *Client) joinLogin(ctx context.Context) *login {
	c.mu.Lock()
	a := c.account
	if l := a.login; l != nil && (l.err == nil || time.Now().Before(a.notBefore)) {
		c.mu.Unlock()
		return l
	}
	l := &login{done: make(chan struct{})}
	a.login = l
	c.mu.Unlock()

	s, err := c.logIn(ctx, a)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch f, _ := errors.AsType[*fault](err); {
	case err == nil:
		a.pause = 0
	case a.refusedBy(f):
		a.pause = min(max(2*a.pause, firstLoginPause), maxLoginPause)
		a.notBefore = time.Now().Add(a.pause - rand.N(a.pause/10)) //nolint:gosec // Jitter.
		err = errorf(Outage, "%w: check %s", err, a.suspects(f.status))
	default:
		l.abandoned = ctx.Err() != nil
	}
	l.session, l.err = s, err
	close(l.done)
	return l
}

// forget makes the next call log in, unless another call has seen to that.
func (c *Client) forget(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := s.account.login; l != nil && l.session == s {
		s.account.login = nil
	}
}

// refusedBy reports whether f, which may be nil, is Keystone's no to these
// credentials. An application credential or token that it does not know gets 404.
func (a *account) refusedBy(f *fault) bool {
	return f != nil && (f.status == http.StatusUnauthorized ||
		f.native && (f.status == http.StatusForbidden || f.status == http.StatusNotFound && a.auth.Password == ""))
}

func (c *Client) logIn(ctx context.Context, a *account) (*session, error) {
	body, err := a.loginBody()
	if err != nil {
		return nil, err
	}
	s := &session{account: a, began: time.Now()}
	var reply tokenBody
	header, err := c.send(ctx, s, a.auth.IdentityEndpoint, request{operation: authenticate, body: body, reply: &reply})
	if f, ok := errors.AsType[*fault](err); ok && f.status >= 300 && f.status <= http.StatusMethodNotAllowed && !f.native && !a.refusedBy(f) {
		return nil, errorf(Outage, "%w: if this lasts, check %s", err, a.source.spell("auth_url"))
	}
	if err != nil {
		return nil, err
	}
	if s.token = header.Get("X-Subject-Token"); s.token == "" {
		return nil, errorf(Outage, "%s: the reply has no token", authenticate.doing)
	}
	if s.compute, err = reply.compute(a.credentials); err != nil {
		return nil, errorf(Outage, "%s: %s", authenticate.doing, s.clean(err.Error()))
	}
	s.project = s.clean(cmp.Or(reply.Token.Project.Name, reply.Token.Project.ID))
	klog.FromContext(ctx).V(2).Info("Logged in to OpenStack", "project", s.project, "compute", s.clean(s.compute.URL))
	return s, nil
}

type tokenBody struct {
	Token *struct {
		Project struct{ ID, Name string }
		Catalog []struct {
			Type      string
			Endpoints []endpoint
		}
	}
}

func (b *tokenBody) check() error {
	if b.Token == nil {
		return errors.New("the reply has no token")
	}
	return nil
}

var computeVersion = regexp.MustCompile(`[^/]/v2(\.\d+)?(/|$)`)

// compute picks Nova from the catalog. It does not guess among regions, since
// in the wrong one every server looks gone.
func (b *tokenBody) compute(creds credentials) (endpoint, error) {
	var chosen []endpoint
	var offered []string
	for _, service := range b.Token.Catalog {
		if service.Type != "compute" {
			continue
		}
		for _, e := range service.Endpoints {
			offered = append(offered, e.region()+"/"+e.Interface)
			if e.Interface == creds.visibility && (creds.region == "" || e.in(creds.region)) {
				chosen = append(chosen, e)
			}
		}
	}
	src := creds.source
	if len(chosen) == 0 {
		return endpoint{}, fmt.Errorf("no %s compute endpoint for region %q: check %s, %s and the project; the catalog has %v",
			creds.visibility, creds.region, src.spell("region_name"), src.spell("interface"), offered)
	}
	e := chosen[0]
	if slices.ContainsFunc(chosen, func(other endpoint) bool { return other.region() != e.region() }) {
		if creds.region == "" && creds.defaultRegion != "" {
			creds.region = creds.defaultRegion
			return b.compute(creds)
		}
		return endpoint{}, fmt.Errorf("the cloud has several regions: set %s; the catalog has %v", src.spell("region_name"), offered)
	}
	if e.URL = strings.TrimRight(e.URL, "/"); !computeVersion.MatchString(e.URL) {
		e.URL += "/v2.1"
	}
	return e, nil
}

type endpoint struct {
	Interface, Region, URL string
	RegionID               string `json:"region_id"`
}

func (e endpoint) region() string { return cmp.Or(e.RegionID, e.Region) }

func (e endpoint) in(region string) bool {
	return strings.EqualFold(e.Region, region) || strings.EqualFold(e.RegionID, region)
}
