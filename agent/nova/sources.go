package nova

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gopkg.in/gcfg.v1/types"
)

// settings is what a source says, unchecked, under the key names of clouds.yaml.
type settings map[string]string

// A source is where credentials come from, in the words that errors use.
type source string

const (
	fromCloudConf  source = "cloud.conf"
	fromCloudsYAML source = "clouds.yaml"
	fromTrustee    source = "os-trustee"
	fromVariables  source = "the environment"
)

// secretTimeout is short because a login waits for the Secret.
const secretTimeout = 15 * time.Second

// spellings lists every setting, with its keys in cloud.conf and its variables.
// The first of each is the one that messages use, and wins.
var spellings = map[string]struct{ conf, env string }{
	"auth_url":                      {"auth-url", "OS_AUTH_URL"},
	"user_id":                       {"user-id trustee-id", "OS_USER_ID OS_USERID"},
	"username":                      {"username", "OS_USERNAME"},
	"password":                      {"password trustee-password", "OS_PASSWORD"},
	"token":                         {"", "OS_TOKEN OS_AUTH_TOKEN"},
	"auth_type":                     {"", "OS_AUTH_TYPE"},
	"trust_id":                      {"trust-id", "OS_TRUST_ID"},
	"project_id":                    {"tenant-id project-id", "OS_PROJECT_ID OS_TENANT_ID"},
	"project_name":                  {"tenant-name project-name", "OS_PROJECT_NAME OS_TENANT_NAME"},
	"domain_id":                     {"domain-id", "OS_DOMAIN_ID"},
	"domain_name":                   {"domain-name", "OS_DOMAIN_NAME"},
	"default_domain":                {"", "OS_DEFAULT_DOMAIN OS_DEFAULT_DOMAIN_ID"},
	"default_domain_name":           {"", "OS_DEFAULT_DOMAIN_NAME"},
	"user_domain_id":                {"user-domain-id", "OS_USER_DOMAIN_ID"},
	"user_domain_name":              {"user-domain-name", "OS_USER_DOMAIN_NAME"},
	"project_domain_id":             {"tenant-domain-id project-domain-id", "OS_PROJECT_DOMAIN_ID"},
	"project_domain_name":           {"tenant-domain-name project-domain-name", "OS_PROJECT_DOMAIN_NAME"},
	"application_credential_id":     {"application-credential-id", "OS_APPLICATION_CREDENTIAL_ID"},
	"application_credential_name":   {"application-credential-name", "OS_APPLICATION_CREDENTIAL_NAME"},
	"application_credential_secret": {"application-credential-secret", "OS_APPLICATION_CREDENTIAL_SECRET"},
	"region_name":                   {"region region-name", "OS_REGION_NAME"},
	"interface":                     {"os-endpoint-type", "OS_INTERFACE OS_ENDPOINT_TYPE"},
	"cacert":                        {"ca-file", "OS_CACERT"},
	"cert":                          {"cert-file", "OS_CERT"},
	"key":                           {"key-file", "OS_KEY"},
	"insecure":                      {"tls-insecure", "OS_INSECURE"},
	"use_clouds":                    {"use-clouds", ""},
	"clouds_file":                   {"clouds-file", ""},
	"cloud":                         {"cloud", "OS_CLOUD"},
}

// spell returns a setting's name as this source's user writes it.
func (src source) spell(key string) string {
	switch {
	case src == fromTrustee:
		return cmp.Or(trusteeKeys[key], key)
	case src == fromCloudConf && spellings[key].conf != "":
		return strings.Fields(spellings[key].conf)[0]
	case src == fromVariables:
		return strings.Fields(spellings[key].env)[0]
	case key == "insecure":
		return "verify"
	}
	return key
}

func (src source) missing(key string, alternatives ...string) error {
	remedies := []string{"set it"}
	for _, other := range alternatives {
		remedies = append(remedies, src.spell(other))
	}
	return fmt.Errorf("%s is missing or empty: %s", src.spell(key), strings.Join(remedies, ", or "))
}

func (s settings) flag(src source, key string) (bool, error) {
	on, err := types.ParseBool(cmp.Or(s[key], "false"))
	if err != nil {
		return false, fmt.Errorf("%s must be true or false", src.spell(key))
	}
	return on, nil
}

// fill gives value to a setting that has none. It drops the line end that echo
// leaves in a Secret, and spaces around anything but a password or secret.
func (s settings) fill(key, value string) {
	if value = strings.TrimRight(value, "\r\n"); !isSecret(key) {
		value = strings.TrimSpace(value)
	}
	s[key] = cmp.Or(s[key], value)
}

// completeWith fills the gaps in who logs in, and where, unless s says enough.
func (s settings) completeWith(more settings) {
	if s.complete() {
		return
	}
	for key := range spellings {
		if !slices.Contains(connectionKeys, key) {
			s.fill(key, more[key])
		}
	}
}

func (s settings) complete() bool { return new(credentials).setLogin(s) == nil }

func isSecret(key string) bool { return key == "password" || key == "application_credential_secret" }

// readCredentials uses the first source that is configured, and never falls back to another.
func readCredentials(ctx context.Context, secret func(context.Context) (map[string][]byte, error)) (c credentials, err error) {
	var s settings
	var files map[string][]byte
	src, env := fromVariables, variables()
	switch {
	case secret != nil:
		ctx, cancel := context.WithTimeout(ctx, secretTimeout)
		defer cancel()
		if files, err = secret(ctx); err != nil {
			return c, fmt.Errorf("reading the Secret with the OpenStack credentials: %w", err)
		}
		src, s, err = readSecret(files)
	case env["cloud"] != "":
		src = fromCloudsYAML
		s, err = readCloud(env)
	case env["auth_url"] == "":
		return c, errors.New("no OpenStack credentials: set --cloud-config-secret, or OS_CLOUD, or OS_AUTH_URL and the rest of an openrc")
	default:
		s = env
	}
	if err == nil {
		c, err = s.credentials(src, files)
	}
	if err != nil {
		return c, fmt.Errorf("OpenStack credentials in %s: %w", src, err)
	}
	return c, nil
}

func variables() settings {
	s := settings{}
	for key, spelling := range spellings {
		for name := range strings.FieldsSeq(spelling.env) {
			s.fill(key, os.Getenv(name))
		}
	}
	return s
}
