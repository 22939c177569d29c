package nova

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"go.yaml.in/yaml/v3"
)

// A cloud is an entry of clouds.yaml. gophercloud's own type has no trust_id.
type cloud struct {
	Auth                         settings
	RegionName                   string `yaml:"region_name"`
	EndpointType                 string `yaml:"endpoint_type"`
	Interface, CACert, Cert, Key string
	Verify                       *bool
}

// readCloud reads the entry that OS_CLOUD names. As in the OpenStack client,
// OS_REGION_NAME chooses the region, and the password may be kept apart.
func readCloud(env settings) (settings, error) {
	s := settings{"cloud": env["cloud"], "region_name": env["region_name"]}
	if name, text, err := clientconfig.FindAndReadSecureCloudsYAML(); !errors.Is(err, fs.ErrNotExist) {
		secure, invalid := parseClouds(text)
		if err := cmp.Or(err, invalid); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		s.fillFrom(secure[s["cloud"]])
	}
	name, text, err := clientconfig.FindAndReadCloudsYAML()
	// The search goes on past a mistyped name, perhaps to another cloud's file.
	if named := os.Getenv("OS_CLIENT_CONFIG_FILE"); err != nil || named != "" && named != name {
		return nil, errors.New("OS_CLOUD is set, but the file cannot be read: give its path in OS_CLIENT_CONFIG_FILE")
	}
	if err := s.fillFromFile(text); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, key := range []string{"password", "interface", "cacert"} {
		s.fill(key, env[key])
	}
	return s, nil
}

// fillFromFile fills the gaps in s from the entry that s names, or the only one.
func (s settings) fillFromFile(text []byte) error {
	clouds, err := parseClouds(text)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(clouds))
	if len(names) == 1 {
		s.fill("cloud", names[0])
	}
	entry, ok := clouds[s["cloud"]]
	if !ok {
		return fmt.Errorf("no cloud is named %q: set OS_CLOUD, or cloud in cloud.conf, to an entry under clouds, of which there are %d %q", s["cloud"], len(names), names)
	}
	s.fillFrom(entry)
	return nil
}

func (s settings) fillFrom(c cloud) {
	rest := settings{"region_name": c.RegionName, "interface": cmp.Or(c.Interface, c.EndpointType), "cacert": c.CACert, "cert": c.Cert, "key": c.Key}
	if c.Verify != nil {
		rest["insecure"] = strconv.FormatBool(!*c.Verify)
	}
	for key := range spellings {
		s.fill(key, cmp.Or(rest[key], c.Auth[key]))
	}
}

var yamlLine = regexp.MustCompile(`^yaml: (?:unmarshal errors:\s+)?line (\d+):`)

// parseClouds keeps only the place of an error, as the rest may quote a password.
func parseClouds(text []byte) (map[string]cloud, error) {
	var file struct{ Clouds map[string]cloud }
	if err := yaml.Unmarshal(text, &file); err != nil {
		line := "1"
		if m := yamlLine.FindStringSubmatch(err.Error()); m != nil {
			line = m[1]
		}
		return nil, fmt.Errorf("not valid YAML at or after line %s: indent with spaces, give each key once, and put the password in single quotes", line)
	}
	return file.Clouds, nil
}
