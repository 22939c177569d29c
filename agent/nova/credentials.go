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
)

// credentials are complete and checked. They compare with ==, which is how a
// rotation is noticed.
type credentials struct {
	source        source
	auth          gophercloud.AuthOptions // its Scope is nil
	scope         gophercloud.AuthScope
	region        string // may be empty
	defaultRegion string // serves if region is empty and Nova is in several
	visibility    string // public, internal or admin
	tls           tlsSettings
	missingCA     string // named by the Secret, and found nowhere
}

// credentials checks the settings. files is the Secret's data; nil for other sources.
func (s settings) credentials(src source, files map[string][]byte) (credentials, error) {
	c := credentials{source: src, region: s["region_name"], defaultRegion: s["default_region"]}
	c.visibility = strings.TrimSuffix(strings.ToLower(cmp.Or(s["interface"], "public")), "url")
	if c.visibility != "public" && c.visibility != "internal" && c.visibility != "admin" {
		return credentials{}, fmt.Errorf("%s must be public, internal or admin", src.spell("interface"))
	}
	if err := cmp.Or(c.setLogin(s), c.setTLS(s, files)); err != nil {
		return credentials{}, err
	}
	return c, nil
}

func (c *credentials) setLogin(s settings) error {
	return cmp.Or(c.setURL(s), c.setIdentity(s), c.setScope(s))
}

var identityVersion = regexp.MustCompile(`(/+v(2\.0|3(\.\d+)?)(/auth/tokens)?)?/*$`)

func (c *credentials) setURL(s settings) error {
	if s["auth_url"] == "" {
		return c.source.missing("auth_url")
	}
	u, err := url.Parse(s["auth_url"])
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(s["auth_url"], "?# ") {
		return fmt.Errorf("%s must be a plain URL, such as https://keystone.example.org/v3", c.source.spell("auth_url"))
	}
	u.Path = identityVersion.ReplaceAllString(u.Path, "") + "/v3"
	c.auth.IdentityEndpoint = u.String()
	return nil
}

// setIdentity passes on only what one way of logging in needs: real files say
// more, such as an id beside a name, and gophercloud refuses that.
func (c *credentials) setIdentity(s settings) error {
	const id, name, secret = "application_credential_id", "application_credential_name", "application_credential_secret"
	a := &c.auth
	switch {
	case s[id] == "" && s[name] == "" && s[secret] == "":
		if a.Password = s["password"]; a.Password == "" {
			return c.setToken(s)
		}
	case s[secret] == "":
		return c.source.missing(secret)
	case s[id] != "":
		a.ApplicationCredentialID, a.ApplicationCredentialSecret = s[id], s[secret]
		return nil
	case s[name] != "":
		a.ApplicationCredentialName, a.ApplicationCredentialSecret = s[name], s[secret]
	default:
		return c.source.missing(id)
	}
	if a.UserID = s["user_id"]; a.UserID != "" {
		return nil
	}
	if a.Username = s["username"]; a.Username == "" {
		return c.source.missing("username", "user_id")
	}
	if a.DomainID, a.DomainName = s.domain("user_", "", "project_"); a.DomainID+a.DomainName == "" {
		return c.source.missing("user_domain_name", "user_domain_id")
	}
	return nil
}

// setToken is the last resort, so its error says what else the user may have meant.
func (c *credentials) setToken(s settings) error {
	const waysOn = "give --cloud-config-secret, or a token: export OS_TOKEN=$(openstack token issue -f value -c id)"
	if c.auth.TokenID = s["token"]; c.auth.TokenID != "" {
		return nil
	}
	switch strings.TrimPrefix(strings.ToLower(s["auth_type"]), "v3") {
	case "", "password", "v2password", "applicationcredential":
		return c.source.missing("password", "application_credential_id")
	case "token":
		return c.source.missing("token")
	case "kerberos", "fedkerb":
		return fmt.Errorf("%s asks for Kerberos, which is not supported: %s", c.source.spell("auth_type"), waysOn)
	}
	return fmt.Errorf("%s asks for a way to log in that is not supported: %s", c.source.spell("auth_type"), waysOn)
}

func (c *credentials) setScope(s settings) error {
	switch {
	case c.auth.ApplicationCredentialSecret != "": // it carries its own scope
	case s["trust_id"] != "":
		c.scope.TrustID = s["trust_id"]
	case s["project_id"] != "":
		c.scope.ProjectID = s["project_id"]
	case s["project_name"] != "":
		c.scope.ProjectName = s["project_name"]
		if c.scope.DomainID, c.scope.DomainName = s.domain("project_", "", "user_"); c.scope.DomainID+c.scope.DomainName == "" {
			return c.source.missing("project_domain_name", "project_id")
		}
	default:
		return c.source.missing("project_name", "project_id", "trust_id")
	}
	return nil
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

func (c credentials) loginBody() (map[string]any, error) {
	c.auth.Scope = &c.scope
	scope, err := c.auth.ToTokenV3ScopeMap()
	if err != nil {
		return nil, err
	}
	return c.auth.ToTokenV3CreateMap(scope)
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
