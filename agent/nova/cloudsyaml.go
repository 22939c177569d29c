package nova

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A cloudsFile is clouds.yaml, secure.yaml or clouds-public.yaml. Its entries
// stay undecoded, so that only the chosen one can be at fault.
type cloudsFile struct {
	name     string
	Clouds   map[string]yaml.Node
	Profiles map[string]yaml.Node `yaml:"public-clouds"`
}

// readCloud reads the entry that OS_CLOUD names. As in the OpenStack client,
// OS_REGION_NAME chooses the region, and the password may be kept apart.
func readCloud(env settings) (settings, error) {
	named := os.Getenv("OS_CLIENT_CONFIG_FILE")
	path := findFile(named, "clouds")
	// The search goes on past a mistyped name, perhaps to another cloud's file.
	if path == "" || named != "" && named != path {
		return nil, errors.New("OS_CLOUD is set, but the file cannot be found: give its path in OS_CLIENT_CONFIG_FILE")
	}
	file, err := readClouds(path)
	secure, secureErr := readClouds(findFile(os.Getenv("OS_CLIENT_SECURE_FILE"), "secure"))
	if err := cmp.Or(err, secureErr); err != nil {
		return nil, err
	}
	s := settings{"cloud": env["cloud"], "region_name": env["region_name"]}
	e := cloudEntry{usual: s, other: settings{}}
	if err := e.addFiles(secure, file); err != nil {
		return nil, err
	}
	var profileErr error
	if profile := e.other["profile"]; profile != "" {
		public, err := readClouds(findFile("", "clouds-public"))
		profileErr = cmp.Or(err, public.blame(e.asFallback().add(public.Profiles[profile])))
	}
	e.fillConnection()
	for _, key := range []string{"password", "interface", "cacert"} {
		s.fill(key, env[key])
	}
	s.completeWith(e.other)
	if profileErr != nil && !s.complete() {
		return nil, profileErr
	}
	s.completeWith(env)
	return s, nil
}

// fillFromFile fills the gaps in s from the entry of a Secret's clouds.yaml that
// s names, or the only one. Failing both, it is the entry named by fallback.
func (s settings) fillFromFile(text []byte, fallback string) error {
	file, err := parseClouds("the Secret's clouds.yaml", text)
	if err != nil {
		return err
	}
	if len(file.Clouds) == 1 {
		fallback = slices.Collect(maps.Keys(file.Clouds))[0]
	}
	s.fill("cloud", fallback)
	e := cloudEntry{usual: s, other: settings{}}
	if err := e.addFiles(cloudsFile{}, file); err != nil {
		return err
	}
	e.fillConnection()
	s.completeWith(e.other)
	return nil
}

// findFile returns named if it exists, else the first file of that base name
// where the OpenStack client looks, else nothing.
func findFile(named, base string) string {
	dirs := []string{"."}
	if account, err := user.Current(); err == nil && account.HomeDir != "" {
		dirs = append(dirs, filepath.Join(account.HomeDir, ".config", "openstack"))
	}
	if config := os.Getenv("XDG_CONFIG_HOME"); config != "" {
		dirs = append(dirs, filepath.Join(config, "openstack"))
	}
	dirs = append(dirs, "/etc/openstack")
	paths := []string{named}
	for _, extension := range []string{".yaml", ".yml", ".json"} {
		for _, dir := range dirs {
			paths = append(paths, filepath.Join(dir, base+extension))
		}
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil { //nolint:gosec // The operator names the file.
			return path
		}
	}
	return ""
}

// readClouds gives no entries for the empty path.
func readClouds(path string) (cloudsFile, error) {
	if path == "" {
		return cloudsFile{}, nil
	}
	text, err := os.ReadFile(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return cloudsFile{}, err
	}
	return parseClouds(path, text)
}

func parseClouds(name string, text []byte) (cloudsFile, error) {
	file := cloudsFile{name: name}
	err := yaml.Unmarshal(text, &file)
	return file, file.blame(err)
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
