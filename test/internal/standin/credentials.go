package standin

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
)

// CloudName is the entry in CloudsYAML.
const CloudName = "standin"

// Credentials are the ways into one project, as they stood when they were taken.
// Change a field to get files that are wrong in that respect.
type Credentials struct {
	AuthURL     string // ends in /v3
	Region      string
	Domain      string // of both the user and the project
	ProjectID   string
	ProjectName string

	UserID   string
	Username string
	Password string // the user's and the trustee's

	TrusteeID string
	TrustID   string

	AppCredentialID     string
	AppCredentialSecret string
}

// Credentials returns those of a member of the project of AddServer.
func (c *Cloud) Credentials() Credentials { return c.credentials(c.keystone.member) }

// OtherCredentials returns those of a member of the project of AddOtherServer.
func (c *Cloud) OtherCredentials() Credentials { return c.credentials(c.keystone.stranger) }

// AdminCredentials returns those of an administrator, whom locks do not stop.
func (c *Cloud) AdminCredentials() Credentials { return c.credentials(c.keystone.admin) }

func (c *Cloud) credentials(a *account) Credentials {
	c.mu.Lock()
	defer c.mu.Unlock()
	credentials := a.Credentials
	credentials.AuthURL = c.url + keystonePath + "/v3"
	return credentials
}

// RotatePassword is SetPassword with a random password.
func (c *Cloud) RotatePassword() { c.SetPassword("password-" + rand.Text()) }

// SetPassword changes the password of Credentials, renews its application
// credential's secret and revokes its tokens. Nova may still have those cached:
// follow with ExpireTokens to force a login at once.
func (c *Cloud) SetPassword(password string) {
	c.locked(func() {
		k := &c.keystone
		k.setSecrets(k.member, password)
		for _, t := range k.tokens {
			t.revoked = t.revoked || t.account == k.member
		}
	})
}

// Secrets returns every password, secret and token ever issued, for leak searches.
func (c *Cloud) Secrets() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.keystone.secrets)
}

// TrustCloudConf returns a cloud.conf as Magnum writes it.
func (c Credentials) TrustCloudConf() string {
	return c.cloudConf("user-id", c.TrusteeID, "password", c.Password, "trust-id", c.TrustID)
}

// AppCredentialCloudConf returns a cloud.conf with an application credential.
func (c Credentials) AppCredentialCloudConf() string {
	return c.cloudConf("application-credential-id", c.AppCredentialID, "application-credential-secret", c.AppCredentialSecret)
}

// UserCloudConf returns a cloud.conf with a user name and a project.
func (c Credentials) UserCloudConf() string {
	return c.cloudConf("username", c.Username, "password", c.Password, "domain-name", c.Domain, "tenant-name", c.ProjectName)
}

// cloudConf ends inside [Global], so that a test can append further keys.
func (c Credentials) cloudConf(pairs ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	var b strings.Builder
	b.WriteString("[Global]\n")
	for pair := range slices.Chunk(append([]string{"auth-url", c.AuthURL, "region", c.Region}, pairs...), 2) {
		fmt.Fprintf(&b, "%s=\"%s\"\n", pair[0], escape.Replace(pair[1]))
	}
	return b.String()
}

// CloudsYAML returns a clouds.yaml with the one entry CloudName.
func (c Credentials) CloudsYAML() string {
	return fmt.Sprintf(`clouds:
  %s:
    auth:
      auth_url: %q
      username: %q
      password: %q
      project_name: %q
      user_domain_name: %[6]q
      project_domain_name: %[6]q
    region_name: %q
`, CloudName, c.AuthURL, c.Username, c.Password, c.ProjectName, c.Domain, c.Region)
}

// Env returns the five OS_* variables that must be enough, as NAME=value.
func (c Credentials) Env() []string {
	return []string{
		"OS_AUTH_URL=" + c.AuthURL,
		"OS_USERNAME=" + c.Username,
		"OS_PASSWORD=" + c.Password,
		"OS_PROJECT_NAME=" + c.ProjectName,
		"OS_USER_DOMAIN_NAME=" + c.Domain,
	}
}
