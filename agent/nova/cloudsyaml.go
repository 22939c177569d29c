package nova

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A cloudsFile is clouds.yaml, secure.yaml or clouds-public.yaml. Its entries
// stay undecoded, so that only the chosen one can be at fault.
//
// clientconfig's own loader will not do: it looks in other places than the
// OpenStack client, drops trust_id and the client's other spellings, fails on any
// entry whose verify is a path, and quotes the file in its errors.
type cloudsFile struct {
	name     string // empty if there is no such file
	err      error
	Clouds   map[string]yaml.Node
	Profiles map[string]yaml.Node `yaml:"public-clouds"`
}

// readCloud reads the entry that OS_CLOUD names. As in the OpenStack client,
// OS_REGION_NAME chooses the region, and the password may be kept apart.
func readCloud(env settings) (settings, error) {
	named := os.Getenv("OS_CLIENT_CONFIG_FILE")
	clouds := findClouds(named, "clouds")
	// The search goes on past a mistyped name, perhaps to another cloud's file.
	if clouds.name == "" || named != "" && named != clouds.name {
		return nil, errors.New("OS_CLOUD is set, but the file cannot be found: give its path in OS_CLIENT_CONFIG_FILE")
	}
	s := settings{"cloud": env["cloud"], "region_name": env["region_name"]}
	return s, s.fillFromClouds(findClouds(os.Getenv("OS_CLIENT_SECURE_FILE"), "secure"), clouds, findClouds("", "clouds-public"), env)
}

// fillFromFile fills the gaps in s from the entry of a Secret's clouds.yaml that
// s names, or the only one. Failing both, it is the entry named by fallback.
func (s settings) fillFromFile(text []byte, fallback string) error {
	file := parseClouds("the Secret's clouds.yaml", text)
	if len(file.Clouds) == 1 {
		fallback = slices.Collect(maps.Keys(file.Clouds))[0]
	}
	s.fill("cloud", fallback)
	return s.fillFromClouds(cloudsFile{}, file, cloudsFile{}, nil)
}

// findClouds reads named if it exists, else the first file of that base name
// where the OpenStack client looks.
func findClouds(named, base string) cloudsFile {
	paths := []string{named}
	for _, dir := range []struct{ root, below string }{
		{".", ""},
		{os.Getenv("XDG_CONFIG_HOME"), "openstack"},
		{os.Getenv("HOME"), ".config/openstack"},
		{cmp.Or(os.Getenv("XDG_CONFIG_DIRS"), "/etc/xdg"), "openstack"},
		{"/etc", "openstack"},
	} {
		if dir.root != "" {
			stem := filepath.Join(dir.root, dir.below, base)
			paths = append(paths, stem+".yaml", stem+".yml", stem+".json")
		}
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil { //nolint:gosec // The operator names the file.
			continue
		}
		text, err := os.ReadFile(path) //nolint:gosec // The operator names the file.
		if err != nil {
			return cloudsFile{name: path, err: err}
		}
		return parseClouds(path, text)
	}
	return cloudsFile{}
}

func parseClouds(name string, text []byte) cloudsFile {
	file := cloudsFile{name: name}
	file.err = file.blame(yaml.Unmarshal(text, &file))
	return file
}

var yamlLine = regexp.MustCompile(`^yaml: (?:unmarshal errors:\s+)?line (\d+):`)

// blame keeps only the place of an error, as the rest may quote a password.
func (f cloudsFile) blame(err error) error {
	if err == nil {
		return nil
	}
	line := "1"
	if m := yamlLine.FindStringSubmatch(err.Error()); m != nil {
		line = m[1]
	}
	return fmt.Errorf("%s: not valid YAML at or after line %s: indent with spaces, give each key once, and put the password in single quotes", f.name, line)
}
