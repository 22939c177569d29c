package nova

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
)

// trusteeKeys are the keys of Magnum's Secret os-trustee, by setting.
var trusteeKeys = map[string]string{
	"auth_url": "os-authURL", "trust_id": "os-trustID", "user_id": "os-trusteeID", "password": "os-trusteePassword",
	"region_name": "os-region", "cacert": "os-certAuthority",
}

// readSecret reads the first shape that a Secret's keys have.
func readSecret(files map[string][]byte) (source, settings, error) {
	for _, key := range []string{"cloud.conf", "cloud-config"} {
		if conf, ok := files[key]; ok {
			s, err := readCloudConf(conf, files)
			return fromCloudConf, s, err
		}
	}
	s := settings{}
	useCA := func(key string) {
		if len(bytes.TrimSpace(files[key])) > 0 {
			s["cacert"] = key
		}
	}
	if yaml, ok := files["clouds.yaml"]; ok {
		useCA("cacert") // where Cluster API keeps it
		return fromCloudsYAML, s, s.fillFromFile(yaml, os.Getenv("OS_CLOUD"))
	}
	if _, ok := files[trusteeKeys["auth_url"]]; !ok {
		return fromCloudConf, nil, fmt.Errorf("the Secret has no key cloud.conf, only %q: store the file under that key, "+
			"or give cloud-config, clouds.yaml, or os-authURL and the other keys of Magnum's os-trustee", slices.Sorted(maps.Keys(files)))
	}
	useCA(trusteeKeys["cacert"])
	for _, key := range []string{"auth_url", "trust_id", "user_id", "password", "region_name"} {
		if s.fill(key, string(files[trusteeKeys[key]])); s[key] == "" && key != "region_name" {
			return fromTrustee, nil, fromTrustee.missing(key)
		}
	}
	return fromTrustee, s, nil
}

// readCloudConf reads cloud.conf, and under use-clouds fills its gaps from clouds.yaml.
func readCloudConf(conf []byte, files map[string][]byte) (settings, error) {
	s, err := parseCloudConf(string(conf))
	if err != nil {
		return nil, err
	}
	if on, err := s.flag(fromCloudConf, "use_clouds"); err != nil || !on {
		return s, err
	}
	yaml, ok := files[path.Base(s["clouds_file"])]
	if !ok {
		yaml, ok = files["clouds.yaml"]
	}
	if !ok {
		return nil, errors.New("use-clouds is set, but the Secret has no key clouds.yaml: add it")
	}
	return s, s.fillFromFile(yaml, "")
}
