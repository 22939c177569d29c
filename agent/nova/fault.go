package nova

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
)

const maxRetryAfter = 15 * time.Minute

// explain gives an error its Kind. It lets no error of a library out: they quote
// whatever the other side sent.
func (x *exchange) explain(ctx context.Context, err error) error {
	answer, answered := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*http.MaxBytesError)), answer.Actual < http.StatusMultipleChoices && len(answer.Body) >= x.limit:
		return errorf(Outage, "%s: the reply is larger than %d MiB", x.doing, x.limit>>20)
	case answered:
		return x.judge(answer)
	case ctx.Err() != nil:
		return errorf(Outage, "%s: %w", x.doing, ctx.Err())
	case time.Since(x.began).Round(time.Second) >= requestTimeout:
		return errorf(Outage, "%s: no answer in %.0f s", x.doing, requestTimeout.Seconds())
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return errorf(Outage, "%s: %s; for a private CA, check %s", x.doing, x.session.clean(err.Error()), x.session.account.source.spell("cacert"))
	}
	return errorf(Outage, "%s: %s", x.doing, x.session.clean(err.Error()))
}

// overQuota has the words of Nova's own quota driver, and those of unified limits.
var overQuota = regexp.MustCompile(`(?i)maximum number of metadata items|server_metadata_items is over limit`)

// judge turns an unwanted status into an error of the right Kind, or into nil
// for a key that was already deleted.
func (x *exchange) judge(answer gophercloud.ErrUnexpectedResponseCode) error {
	status := answer.Actual
	name, message := parseFault(answer.Body)
	notFound := status == http.StatusNotFound && name == "itemNotFound"

	kind, speaker := Outage, "Nova"
	switch {
	case x.operation == authenticate:
		// Keystone may quote part of the request, which clean would not recognise.
		speaker, message = "Keystone", ""
	case notFound && x.server != "" && strings.EqualFold(message, "Instance "+string(x.server)+" could not be found."):
		kind = Gone
	case notFound && x.operation == deleteMetadatum && strings.HasPrefix(message, "Metadata item was not found"):
		return nil
	case x.operation != updateMetadata:
	case status == http.StatusForbidden && overQuota.MatchString(message):
		kind = OverQuota
	case status == http.StatusBadRequest, status == http.StatusInternalServerError, status == http.StatusNotFound && name != "":
		kind = Refused
	}

	text := strings.TrimSpace(fmt.Sprintf("%s: %s answered %d %s", x.doing, speaker, status, http.StatusText(status)))
	if message != "" {
		text += ": " + x.session.clean(message)
	}
	if id := cmp.Or(answer.ResponseHeader.Get("X-Openstack-Request-Id"), answer.ResponseHeader.Get("X-Compute-Request-Id")); id != "" {
		text += " (" + x.session.clean(id) + ")"
	}
	pause := parseRetryAfter(answer.ResponseHeader.Get("Retry-After"), time.Now())
	return &Error{Kind: kind, RetryAfter: pause, Err: errors.New(text), status: status, native: name != ""}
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
