package nova

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
)

// credentials are complete and checked. They compare with ==, which is how a
// rotation is noticed.
type credentials struct {
	source        source
	auth          gophercloud.AuthOptions // its Scope is nil
	scope         gophercloud.AuthScope
	region        string // may be empty
	defaultRegion string // serves if region is empty and Nova is in several
	visibility    gophercloud.Availability
	tls           tlsSettings
	missingCA     string // named by the Secret, and found nowhere
}

// credentials checks the settings. files is the Secret's data; nil for other sources.
func (s settings) credentials(src source, files map[string][]byte) (credentials, error) {
	c := credentials{source: src, region: s["region_name"], defaultRegion: s["default_region"]}
	visibility := strings.TrimSuffix(strings.ToLower(cmp.Or(s["interface"], "public")), "url")
	if c.visibility = clientconfig.GetEndpointType(visibility); string(c.visibility) != visibility {
		return credentials{}, fmt.Errorf("%s must be public, internal or admin", src.spell("interface"))
	}
	if err := cmp.Or(c.setLogin(s), c.setTLS(s, files)); err != nil {
		return credentials{}, err
	}
	return c, nil
}

var identityVersion = regexp.MustCompile(`(/+v(2\.0|3(\.\d+)?)(/auth/tokens)?)?/*$`)

// setLogin has clientconfig work out the login, and gophercloud check it.
func (c *credentials) setLogin(s settings) error {
	if s["auth_url"] == "" {
		return c.source.missing("auth_url")
	}
	u, err := url.Parse(s["auth_url"])
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(s["auth_url"], "?# ") {
		return fmt.Errorf("%s must be a plain URL, such as https://keystone.example.org/v3", c.source.spell("auth_url"))
	}
	u.Path = identityVersion.ReplaceAllString(u.Path, "") + "/v3"

	// Under its usual prefix it would mix leftover variables into any login.
	auth, err := clientconfig.AuthOptions(&clientconfig.ClientOpts{AuthInfo: s.authInfo(u.String()), EnvPrefix: "LANDB_UNUSED_"})
	if err != nil {
		return err
	}
	c.auth, c.scope, c.auth.Scope = *auth, *auth.Scope, nil
	if trust := s["trust_id"]; trust != "" && auth.ApplicationCredentialSecret == "" { // clientconfig knows no trusts
		c.scope = gophercloud.AuthScope{TrustID: trust}
	}

	switch _, err := c.loginBody(); {
	case errors.As(err, new(gophercloud.ErrMissingPassword)):
		return c.noSecret(s["auth_type"])
	case errors.As(err, new(gophercloud.ErrAppCredMissingSecret)):
		return c.source.missing("application_credential_secret")
	case errors.As(err, new(gophercloud.ErrUsernameOrUserID)):
		return c.source.missing("username", "user_id")
	case errors.As(err, new(gophercloud.ErrDomainIDOrDomainName)):
		return c.source.missing("user_domain_name", "user_domain_id")
	case errors.As(err, new(gophercloud.ErrScopeDomainIDOrDomainName)):
		return c.source.missing("project_domain_name", "project_id")
	case err == nil && auth.ApplicationCredentialSecret == "" && c.scope == gophercloud.AuthScope{}:
		return c.source.missing("project_name", "project_id", "trust_id")
	default:
		return err
	}
}

// authInfo leaves out what loses to another key: real files say more than one
// login needs, such as an id beside a name, and gophercloud refuses that.
func (s settings) authInfo(authURL string) *clientconfig.AuthInfo {
	info := &clientconfig.AuthInfo{
		AuthURL:                     authURL,
		UserID:                      s["user_id"],
		ProjectID:                   s["project_id"],
		ProjectName:                 s["project_name"],
		ApplicationCredentialID:     s["application_credential_id"],
		ApplicationCredentialName:   s["application_credential_name"],
		ApplicationCredentialSecret: s["application_credential_secret"],
	}
	info.ProjectDomainID, info.ProjectDomainName = s.domain("project_", "", "user_")
	if info.UserID == "" {
		info.Username = s["username"]
		info.UserDomainID, info.UserDomainName = s.domain("user_", "", "project_")
	}
	if info.ApplicationCredentialID+info.ApplicationCredentialName+info.ApplicationCredentialSecret == "" {
		if info.Password = s["password"]; info.Password == "" {
			info.Token = s["token"]
		}
	}
	return info
}

// noSecret says what a user who gave no way to log in may have meant.
func (c *credentials) noSecret(authType string) error {
	const waysOn = "give --cloud-config-secret, or a token: export OS_TOKEN=$(openstack token issue -f value -c id)"
	if c.auth.ApplicationCredentialSecret != "" {
		return c.source.missing("application_credential_id")
	}
	switch strings.TrimPrefix(strings.ToLower(authType), "v3") {
	case "", "password", "v2password", "applicationcredential":
		return c.source.missing("password", "application_credential_id")
	case "token":
		return c.source.missing("token")
	case "kerberos", "fedkerb":
		return fmt.Errorf("%s asks for Kerberos, which is not supported: %s", c.source.spell("auth_type"), waysOn)
	}
	return fmt.Errorf("%s asks for a way to log in that is not supported: %s", c.source.spell("auth_type"), waysOn)
}

// domain returns either the id or the name of the first domain that is given.
func (s settings) domain(prefixes ...string) (id, name string) {
	for _, prefix := range prefixes {
		if id := s[prefix+"domain_id"]; id != "" {
			return id, ""
		}
		if name := s[prefix+"domain_name"]; name != "" {
			return "", name
		}
	}
	if id := s["default_domain"]; id != "" {
		return id, ""
	}
	return "", s["default_domain_name"]
}

func (c *credentials) setTLS(s settings, files map[string][]byte) (err error) {
	if c.tls.insecure, err = s.flag(c.source, "insecure"); err != nil {
		return err
	}
	for _, file := range []struct {
		key string
		pem *string
	}{{"cacert", &c.tls.ca}, {"cert", &c.tls.cert}, {"key", &c.tls.key}} {
		name := s[file.key]
		if name == "" {
			continue
		}
		if strings.Contains(name, "-----BEGIN") {
			return fmt.Errorf("%s must be the name of a file, not its contents", c.source.spell(file.key))
		}
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			name = path.Join(os.Getenv("HOME"), rest)
		}
		pem := files[path.Base(name)]
		if len(pem) == 0 {
			pem, err = os.ReadFile(name) //nolint:gosec // The operator names the file.
		}
		switch {
		case files != nil && file.key == "cacert" && errors.Is(err, fs.ErrNotExist):
			// Magnum names a path on the host, which a pod cannot see.
			c.missingCA, err = name, nil
		case err != nil:
			return fmt.Errorf("%s must name a file that can be read: %w", c.source.spell(file.key), err)
		}
		*file.pem = strings.TrimPrefix(string(pem), byteOrderMark)
	}
	_, err = c.tls.config(c.source)
	return err
}

func (c credentials) authOptions() *gophercloud.AuthOptions {
	c.auth.Scope = &c.scope
	return &c.auth
}

// loginBody is what a login sends. A fault of the identity goes before one of the scope.
func (c credentials) loginBody() (map[string]any, error) {
	scope, scopeErr := c.authOptions().ToTokenV3ScopeMap()
	body, err := c.authOptions().ToTokenV3CreateMap(scope)
	return body, cmp.Or(err, scopeErr)
}

// suspects names the settings to look at when Keystone refuses a login with that status.
func (c credentials) suspects(status int) string {
	switch {
	case c.auth.TokenID != "":
		return "that " + c.source.spell("token") + " has not expired, and is a user's own with a role in the project"
	case c.scope.TrustID != "" && status == http.StatusForbidden:
		return "whether the user who created the trust is disabled or has lost their role in the project (under Magnum, whoever created the cluster); " +
			"if so, restore them, or give the agent an application credential"
	case c.auth.ApplicationCredentialSecret != "":
		return c.source.spell("application_credential_secret") + ", and that the application credential exists and has not expired"
	case c.scope.TrustID != "":
		return c.source.spell("password") + ", the user, and that the trust still exists"
	}
	return c.source.spell("password") + ", the user and domain, and that the user has a role in the project"
}
