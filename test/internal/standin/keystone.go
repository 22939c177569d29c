package standin

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
)

const tokensPath = keystonePath + "/v3/auth/tokens"

type project struct{ id, name string }

// account is a user with a role in one project, its trustee and its application credential.
type account struct {
	Credentials
	project  *project
	disabled bool // the user; the trustee is another
}

// Catalog shapes the compute entry of the service catalog. Every region has an
// admin, an internal and a public endpoint, which Call tells apart.
type Catalog struct {
	OtherRegions []string // listed before Region; their Novas have no servers
	ProjectID    bool     // URLs end in the project's id
	Unversioned  bool     // URLs lack /v2.1
}

type keystone struct {
	own, other              *project // fixed, as are the accounts' addresses
	member, stranger, admin *account

	catalog  Catalog
	lifetime time.Duration
	down     bool
	tokens   map[string]*token
	secrets  []string
}

func newKeystone() keystone {
	k := keystone{
		own:      &project{hexID("project"), "web-services"},
		other:    &project{hexID("other project"), "other-project"},
		lifetime: time.Hour,
		tokens:   map[string]*token{},
	}
	k.member = k.newAccount("member", k.own)
	k.stranger = k.newAccount("other-member", k.other)
	k.admin = k.newAccount("admin", k.own)
	return k
}

func hexID(seed string) string { return strings.ReplaceAll(uuid(seed), "-", "") }

func (k *keystone) newAccount(name string, p *project) *account {
	a := &account{project: p, Credentials: Credentials{
		Region:          Region,
		Domain:          "Default",
		ProjectID:       p.id,
		ProjectName:     p.name,
		UserID:          hexID("user " + name),
		Username:        name,
		TrusteeID:       hexID("trustee " + name),
		TrustID:         hexID("trust " + name),
		AppCredentialID: hexID("application credential " + name),
	}}
	k.setSecrets(a, "password-"+rand.Text())
	return a
}

func (k *keystone) setSecrets(a *account, password string) {
	a.Password, a.AppCredentialSecret = password, "secret-"+rand.Text()
	k.secrets = append(k.secrets, a.Password, a.AppCredentialSecret)
}

// SetCatalog shapes the catalog of later logins.
func (c *Cloud) SetCatalog(catalog Catalog) { c.locked(func() { c.keystone.catalog = catalog }) }

// SetUserDisabled disables or enables the user of Credentials, who created its
// trust. Tokens that were issued stay: follow with ExpireTokens.
func (c *Cloud) SetUserDisabled(disabled bool) {
	c.locked(func() { c.keystone.member.disabled = disabled })
}

func (x *exchange) routeKeystone() {
	x.call.Op = OpKeystoneOther
	x.rest = strings.TrimSuffix(x.call.Path, "/")
	if x.call.Method == http.MethodPost && x.rest == tokensPath {
		x.call.Op = OpLogin
	}
}

func (x *exchange) serveKeystone() reply {
	x.cloud.mu.Lock()
	defer x.cloud.mu.Unlock()
	version := object{"id": "v3.14", "status": "stable", "links": []object{{"rel": "self", "href": x.origin + keystonePath + "/v3/"}}}
	switch {
	case x.cloud.keystone.down:
		return ProxyError(http.StatusServiceUnavailable)(x)
	case x.call.Op == OpLogin:
		return x.login()
	case x.call.Method == http.MethodDelete && x.rest == tokensPath:
		return x.cloud.keystone.revoke(x.call.Token, x.subject)
	case x.rest == keystonePath:
		return jsonReply(http.StatusMultipleChoices, object{"versions": object{"values": []object{version}}})
	case x.rest == keystonePath+"/v3":
		return jsonReply(http.StatusOK, object{"version": version})
	}
	page := ProxyError(http.StatusNotFound)(x)
	page.header.Set("X-Openstack-Request-Id", "req-"+uuid(rand.Text()))
	return page
}

// reference names a user or a project: by id, or by name within a domain.
type reference struct {
	ID, Name string
	Domain   *struct{ ID, Name string }
}

func (r reference) incomplete() bool { return r.ID == "" && (r.Name == "" || r.Domain == nil) }

func (r reference) is(id, name string) bool {
	if r.ID != "" {
		return r.ID == id
	}
	return strings.EqualFold(r.Name, name) && (r.Domain.ID == "default" || strings.EqualFold(r.Domain.Name, "Default"))
}

type loginRequest struct {
	Identity struct {
		Methods  []string
		Password struct {
			User struct {
				reference
				Password string
			}
		}
		AppCredential struct{ ID, Secret string } `json:"application_credential"`
		Token         struct{ ID string }
	}
	Scope *struct {
		Project *reference
		Trust   *struct{ ID string } `json:"OS-TRUST:trust"`
	}
}

func (x *exchange) login() reply {
	k := &x.cloud.keystone
	var body struct{ Auth loginRequest }
	if json.Unmarshal([]byte(x.call.Body), &body) != nil || len(body.Auth.Identity.Methods) == 0 {
		return keystoneError(http.StatusBadRequest, "Invalid input for field identity.")
	}
	check := k.checkPassword
	switch body.Auth.Identity.Methods[0] {
	case "application_credential":
		check = k.checkAppCredential
	case "token":
		check = k.checkToken
	}
	t, refusal := check(body.Auth)
	switch {
	case t == nil:
		return refusal
	case t.account.disabled && body.Auth.Scope != nil && body.Auth.Scope.Trust != nil:
		return keystoneError(http.StatusForbidden, "Trustor is disabled.")
	case t.account.disabled:
		return unauthorized()
	}
	id := k.issue(t)

	inDomain := object{"id": "default", "name": "Default"}
	description := object{
		"methods":    body.Auth.Identity.Methods,
		"expires_at": t.expires.UTC().Format("2006-01-02T15:04:05.000000Z"),
		"user":       object{"id": t.account.UserID, "name": t.account.Username, "domain": inDomain},
	}
	if t.scoped {
		description["project"] = object{"id": t.account.ProjectID, "name": t.account.ProjectName, "domain": inDomain}
		description["catalog"] = k.describeCatalog(x.origin, t.account.project)
	}
	r := jsonReply(http.StatusCreated, object{"token": description})
	r.header.Set("X-Subject-Token", id)
	return r
}

func (k *keystone) accounts() []*account { return []*account{k.member, k.stranger, k.admin} }

func (k *keystone) checkAppCredential(login loginRequest) (*token, reply) {
	given := login.Identity.AppCredential
	for _, a := range k.accounts() {
		if given.ID != a.AppCredentialID {
			continue
		}
		if given.Secret != a.AppCredentialSecret || login.Scope != nil {
			return nil, unauthorized()
		}
		return &token{account: a, scoped: true}, reply{}
	}
	return nil, keystoneError(http.StatusNotFound, "Could not find Application Credential: "+given.ID+".")
}

// checkToken trades a token for one in a project, which expires no later.
func (k *keystone) checkToken(login loginRequest) (*token, reply) {
	old, scope := k.tokens[login.Identity.Token.ID], login.Scope
	switch {
	case old == nil || old.revoked || !time.Now().Before(old.expires):
		return nil, keystoneError(http.StatusNotFound, "Failed to validate token")
	case scope != nil && (scope.Project == nil || scope.Project.incomplete() || !scope.Project.is(old.account.ProjectID, old.account.ProjectName)):
		return nil, unauthorized()
	}
	return &token{account: old.account, scoped: scope != nil, expires: old.expires}, reply{}
}

func (k *keystone) checkPassword(login loginRequest) (*token, reply) {
	user, scope := login.Identity.Password.User, login.Scope
	if login.Identity.Methods[0] != "password" {
		return nil, unauthorized()
	}
	if user.incomplete() || scope != nil && scope.Project != nil && scope.Project.incomplete() {
		return nil, keystoneError(http.StatusBadRequest, "Expecting to find an id, or a name and a domain.")
	}
	for _, a := range k.accounts() {
		member, trustee := user.is(a.UserID, a.Username), user.ID == a.TrusteeID
		switch {
		case !member && !trustee || user.Password != a.Password:
		case scope == nil:
			return &token{account: a}, reply{}
		case trustee && scope.Trust != nil && scope.Trust.ID == a.TrustID,
			member && scope.Project != nil && scope.Project.is(a.ProjectID, a.ProjectName):
			return &token{account: a, scoped: true}, reply{}
		}
	}
	return nil, unauthorized()
}

func (k *keystone) describeCatalog(origin string, p *project) []object {
	var compute []object
	for _, region := range append(slices.Clone(k.catalog.OtherRegions), Region) {
		for _, kind := range []string{"admin", "internal", "public"} {
			url := origin + novaPath + "/" + region + "/" + kind
			if !k.catalog.Unversioned {
				url += "/v2.1"
			}
			if k.catalog.ProjectID {
				url += "/" + p.id
			}
			compute = append(compute, object{"interface": kind, "region": region, "region_id": region, "url": url})
		}
	}
	identity := []object{{"interface": "public", "region": Region, "region_id": Region, "url": origin + keystonePath + "/v3"}}
	return []object{
		{"type": "identity", "name": "keystone", "endpoints": identity},
		{"type": "compute", "name": "nova", "endpoints": compute},
	}
}

func keystoneError(status int, message string) reply {
	return jsonReply(status, object{"error": object{"code": status, "title": http.StatusText(status), "message": message}})
}

func unauthorized() reply {
	return keystoneError(http.StatusUnauthorized, "The request you have made requires authentication.")
}
