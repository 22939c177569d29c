package standin

import (
	"crypto/rand"
	"net/http"
	"time"
)

// tokenCacheTime is how long Nova trusts a token without asking Keystone again.
const tokenCacheTime = 300 * time.Second

type token struct {
	account     *account
	scoped      bool
	expires     time.Time
	revoked     bool
	cachedUntil time.Time
}

// SetTokenLifetime sets how long new tokens last; the default is an hour.
func (c *Cloud) SetTokenLifetime(d time.Duration) { c.locked(func() { c.keystone.lifetime = d }) }

// IssueToken returns a token of the user of Credentials, as `openstack token issue` does.
func (c *Cloud) IssueToken() (id string) {
	c.locked(func() { id = c.keystone.issue(&token{account: c.keystone.member, scoped: true}) })
	return id
}

// issue gives t an id and, unless it has one, an expiry.
func (k *keystone) issue(t *token) string {
	id := "gAAAAA" + rand.Text()
	if t.expires.IsZero() {
		t.expires = time.Now().Add(k.lifetime)
	}
	k.tokens[id] = t
	k.secrets = append(k.secrets, id)
	return id
}

// ExpireTokens makes Nova answer 401, at once, to every token issued so far.
func (c *Cloud) ExpireTokens() { c.locked(func() { clear(c.keystone.tokens) }) }

// RevokeTokens revokes every token issued so far. One that Nova has seen works
// while it is cached, for up to 300 s.
func (c *Cloud) RevokeTokens() {
	c.locked(func() {
		for _, t := range c.keystone.tokens {
			t.revoked = true
		}
	})
}

// SetKeystoneDown stops or starts Keystone. While it is down, it answers 503,
// and so does Nova to a token that it has not cached.
func (c *Cloud) SetKeystoneDown(down bool) { c.locked(func() { c.keystone.down = down }) }

func (k *keystone) revoke(caller, subject string) reply {
	by, t := k.tokens[caller], k.tokens[subject]
	switch {
	case by == nil || by.revoked || !time.Now().Before(by.expires):
		return unauthorized()
	case t == nil || t.account != by.account:
		return keystoneError(http.StatusNotFound, "Could not find token.")
	}
	t.revoked = true
	return emptyReply(http.StatusNoContent)
}

// validate returns the owner of a token, or nil and Nova's answer.
func (k *keystone) validate(id string) (*account, reply) {
	now := time.Now()
	t := k.tokens[id]
	cached := t != nil && now.Before(t.cachedUntil)
	switch {
	case id != "" && !cached && k.down:
		return nil, plainError(http.StatusServiceUnavailable, "The server is currently unavailable. Please try again at a later time.")
	case t == nil, !t.scoped, !now.Before(t.expires), t.revoked && !cached:
		return nil, unauthorized()
	case !cached:
		t.cachedUntil = now.Add(tokenCacheTime)
	}
	return t.account, reply{}
}
