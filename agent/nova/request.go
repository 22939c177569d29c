package nova

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"k8s.io/klog/v2"
)

const (
	requestTimeout = time.Minute
	maxRetryAfter  = 15 * time.Minute

	// Dozens of calls may be under way at once, so only a page of servers may be large.
	maxReply   = 1 << 20
	maxPage    = 16 << 20
	maxServers = 50_000
)

// An operation is one of the calls that the product makes.
type operation struct {
	name, doing  string // in metrics and in errors
	method, path string // {id} stands for the server
	limit        int64  // bytes of reply
}

var (
	authenticate    = operation{"authenticate", "logging in", http.MethodPost, "/auth/tokens", maxReply}
	findServer      = operation{"get_server_id", "finding the server", http.MethodGet, "/servers", maxReply}
	listServers     = operation{"list_servers", "listing servers", http.MethodGet, "/servers/detail", maxPage}
	getLimits       = operation{"get_limits", "reading the quota", http.MethodGet, "/limits", maxReply}
	getMetadata     = operation{"get_metadata", "reading metadata", http.MethodGet, "/servers/{id}/metadata", maxReply}
	updateMetadata  = operation{"update_metadata", "writing metadata", http.MethodPost, "/servers/{id}/metadata", maxReply}
	deleteMetadatum = operation{"delete_metadatum", "deleting a metadata key", http.MethodDelete, "/servers/{id}/metadata", maxReply}
)

type request struct {
	operation
	server ServerID
	suffix string // follows the path; already escaped
	body   any    // sent as JSON; may be nil
	reply  reply  // nil if none is expected
}

// A reply is decoded from JSON. It checks itself, so that a page from something
// other than OpenStack is never read as "empty".
type reply interface{ check() error }

// call sends a request to Nova, and once more if the token has to be renewed.
func (c *Client) call(ctx context.Context, r request) error {
	if strings.Contains(r.path, "{id}") && !idPattern.MatchString(string(r.server)) {
		return errorf(Foreign, "%q is not a server id", r.server)
	}
	for renewed := false; ; renewed = true {
		s, waited, err := c.session(ctx)
		if err == nil && (waited || renewed) && r.method != http.MethodGet {
			err = reconfirm(ctx)
		}
		if err != nil {
			return err
		}
		_, err = c.send(ctx, s, s.compute.URL, r)
		if f, ok := errors.AsType[*fault](err); ok && f.status == http.StatusUnauthorized && !renewed {
			c.forget(s)
			continue
		}
		// An endpoint that has moved never says that the token has expired.
		if err != nil && KindOf(err) == Outage && time.Since(s.began) > catalogLifetime {
			c.forget(s)
		}
		return err
	}
}

// send makes one HTTP request, and records it.
func (c *Client) send(ctx context.Context, s *session, base string, r request) (http.Header, error) {
	began := time.Now()
	header, err := s.exchange(ctx, c.options.UserAgent, base+strings.Replace(r.path, "{id}", string(r.server), 1)+r.suffix, r)
	took, result := time.Since(began), "success"
	if err != nil {
		result = "error"
	}
	c.calls.WithLabelValues(r.name, result).Inc()
	c.durations.WithLabelValues(r.name).Observe(took.Seconds())
	klog.FromContext(ctx).V(4).Info("Called OpenStack", "operation", r.name, "server", r.server, "took", took, "err", err)
	return header, err
}

// exchange lets no error of a library out: they quote whatever the other side sent.
func (s *session) exchange(ctx context.Context, userAgent, url string, r request) (http.Header, error) {
	timed, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	provider := gophercloud.ProviderClient{TokenID: s.token, HTTPClient: http.Client{
		Transport: boundedTransport{s.account.transport, r.limit},
		// A redirect would take the token or password along, or turn a write into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	provider.UserAgent.Prepend(strings.Fields(userAgent)...)
	accepted := []int{http.StatusOK, http.StatusCreated}
	if r.reply == nil {
		accepted = []int{http.StatusNoContent}
	}
	resp, err := provider.Request(timed, r.method, url, &gophercloud.RequestOpts{JSONBody: r.body, JSONResponse: r.reply, OkCodes: accepted}) //nolint:bodyclose // Request closes it.
	if err == nil && r.reply != nil {
		err = r.reply.check()
	}
	if err == nil {
		return resp.Header, nil
	}
	if answer, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return nil, s.judge(r, answer)
	}
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return nil, errorf(Outage, "%s: the reply is larger than %d MiB", r.doing, r.limit>>20)
	case ctx.Err() != nil:
		return nil, errorf(Outage, "%s: %w", r.doing, ctx.Err())
	case timed.Err() != nil:
		return nil, errorf(Outage, "%s: no answer in %.0f s", r.doing, requestTimeout.Seconds())
	case isUnknownAuthority(err):
		return nil, errorf(Outage, "%s: %s; for a private CA, check %s", r.doing, s.clean(err.Error()), s.account.source.spell("cacert"))
	}
	return nil, errorf(Outage, "%s: %s", r.doing, s.clean(err.Error()))
}

// A fault is an answer with an unwanted status.
type fault struct {
	status int
	native bool // its body is an OpenStack service's, not a proxy's page
	text   string
}

func (f *fault) Error() string { return f.text }

// overQuota has the words of Nova's own quota driver, and those of unified limits.
var overQuota = regexp.MustCompile(`(?i)maximum number of metadata items|server_metadata_items is over limit`)

// judge turns an unwanted status into an error of the right Kind, or into nil
// for a key that was already deleted.
func (s *session) judge(r request, answer gophercloud.ErrUnexpectedResponseCode) error {
	status := answer.Actual
	name, message := parseFault(answer.Body)
	notFound := status == http.StatusNotFound && name == "itemNotFound"

	kind, speaker := Outage, "Nova"
	switch {
	case r.operation == authenticate:
		// Keystone may quote part of the request, which clean would not recognise.
		speaker, message = "Keystone", ""
	case notFound && r.server != "" && strings.EqualFold(message, "Instance "+string(r.server)+" could not be found."):
		kind = Gone
	case notFound && r.operation == deleteMetadatum && strings.HasPrefix(message, "Metadata item was not found"):
		return nil
	case r.method != http.MethodPost:
	case status == http.StatusForbidden && overQuota.MatchString(message):
		kind = OverQuota
	case status == http.StatusBadRequest, status == http.StatusInternalServerError, status == http.StatusNotFound && name != "":
		kind = Refused
	}

	text := strings.TrimSpace(fmt.Sprintf("%s: %s answered %d %s", r.doing, speaker, status, http.StatusText(status)))
	if message != "" {
		text += ": " + s.clean(message)
	}
	if id := cmp.Or(answer.ResponseHeader.Get("X-Openstack-Request-Id"), answer.ResponseHeader.Get("X-Compute-Request-Id")); id != "" {
		text += " (" + s.clean(id) + ")"
	}
	return &Error{
		Kind:       kind,
		RetryAfter: parseRetryAfter(answer.ResponseHeader.Get("Retry-After"), time.Now()),
		Err:        &fault{status: status, native: name != "", text: text},
	}
}

// parseFault reads {NAME: {"message": TEXT}}, or the {"message": TEXT} of the
// layers in front of Nova, which has no name. Any other body gives nothing.
func parseFault(body []byte) (name, message string) {
	var named map[string]struct{ Message string }
	if json.Unmarshal(body, &named) == nil && len(named) == 1 {
		for name, f := range named {
			return name, f.Message
		}
	}
	var bare struct{ Message string }
	if json.Unmarshal(body, &bare) != nil {
		return "", ""
	}
	return "", strings.ReplaceAll(bare.Message, "<br />", " ")
}

func parseRetryAfter(value string, now time.Time) time.Duration {
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // zero if malformed, the largest if too large
	return min(time.Duration(seconds)*time.Second, maxRetryAfter)
}

// clean makes text from the network fit to show: one short line, without secrets.
func (s *session) clean(text string) string {
	for _, secret := range []string{s.token, s.account.auth.TokenID, s.account.auth.Password, s.account.auth.ApplicationCredentialSecret} {
		text = redact(text, secret)
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !strconv.IsPrint(r) }), " ")
	if short := fmt.Sprintf("%.300s", text); short != text {
		return short + "..."
	}
	return text
}

var escapable = regexp.MustCompile(`[^0-9A-Za-z]`)

// redact hides secret, also where JSON, a URL, HTML or %q has escaped it, even twice over.
func redact(text, secret string) string {
	if secret == "" {
		return text
	}
	pattern, err := regexp.Compile(escapable.ReplaceAllStringFunc(secret, func(char string) string {
		return `(?:(?:(?:\\+[uUx]|%)[[:xdigit:]]+)+|&#?\w+;|\\+[nt]|\+|\\*` + regexp.QuoteMeta(char) + `)`
	}))
	if err != nil {
		return "***"
	}
	return pattern.ReplaceAllLiteralString(text, "***")
}
