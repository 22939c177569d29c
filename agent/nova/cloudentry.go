package nova

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A cloudEntry is what the files say of one cloud. The OpenStack client takes
// most keys in several spellings and places. Those are kept apart from the
// usual ones, so that a leftover cannot change who a whole login is for.
type cloudEntry struct{ usual, other settings }

// connectionKeys say how to reach the cloud. Their usual place is beside auth.
var connectionKeys = []string{"region_name", "interface", "cacert", "cert", "key", "insecure"}

var synonyms = map[string]string{
	"tenant_id": "project_id", "tenant_name": "project_name", "user_name": "username", "auth_token": "token",
	"default_domain_id": "default_domain", "endpoint_type": "interface", "cloud": "profile",
}

// asFallback returns a view of e in which no key counts as usual.
func (e cloudEntry) asFallback() cloudEntry { return cloudEntry{e.other, e.other} }

// fillFromClouds fills the gaps in s from the entry that s names. secure.yaml
// wins. The profile and the variables, which may be nil, count last.
func (s settings) fillFromClouds(secure, clouds, public cloudsFile, env settings) error {
	e, found := cloudEntry{usual: s, other: settings{}}, false
	for _, file := range []cloudsFile{secure, clouds} {
		entry, ok := file.Clouds[s["cloud"]]
		if err := cmp.Or(file.err, file.blame(e.add(entry))); err != nil {
			return err
		}
		e.addRegions(entry)
		found = found || ok
	}
	if !found {
		return fmt.Errorf("%s: no cloud is named %q: set OS_CLOUD, or cloud in cloud.conf, to an entry under clouds, of which there are %d %q",
			clouds.name, s["cloud"], len(clouds.Clouds), slices.Sorted(maps.Keys(clouds.Clouds)))
	}
	var profileErr error
	if profile := e.other["profile"]; profile != "" {
		profileErr = cmp.Or(public.err, public.blame(e.asFallback().add(public.Profiles[profile])))
	}
	// A region that is named in another way decides only where the catalog leaves
	// a choice, and no other way turns off the check of certificates.
	s.fill("default_region", e.other["region_name"])
	for _, key := range []string{"interface", "cacert", "cert", "key"} {
		s.fill(key, e.other[key])
	}
	for _, key := range []string{"password", "interface", "cacert"} {
		s.fill(key, env[key])
	}
	if s.completeWith(e.other); profileErr != nil && !s.complete() {
		return profileErr
	}
	s.completeWith(env)
	return nil
}

func (e cloudEntry) add(entry yaml.Node) error {
	var top map[string]yaml.Node
	var nested struct {
		Auth   map[string]yaml.Node
		Verify yaml.Node
	}
	if err := cmp.Or(entry.Decode(&top), entry.Decode(&nested)); err != nil {
		return err
	}
	return cmp.Or(
		e.addVerify(nested.Verify),
		e.addKeys(top, func(key string) bool { return key != "insecure" && slices.Contains(connectionKeys, key) }),
		e.addKeys(nested.Auth, func(key string) bool { _, known := spellings[key]; return known }),
	)
}

func (e cloudEntry) addKeys(keys map[string]yaml.Node, isUsual func(key string) bool) error {
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		node, name := keys[key], strings.ReplaceAll(key, "-", "_")
		if name == "region_name" { // of a list, in either form, the first counts
			if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
				node = *node.Content[0]
			}
			node.Value, _, _ = strings.Cut(node.Value, ",")
		}
		var value string
		switch err := node.Decode(&value); {
		case !isUsual(key):
			e.other.fill(cmp.Or(synonyms[name], name), value)
		case err != nil:
			return err
		default:
			e.usual.fill(key, value)
		}
	}
	return nil
}

// addVerify reads a boolean, quoted or not, or the path of a CA bundle.
func (e cloudEntry) addVerify(node yaml.Node) error {
	if node.Kind == yaml.AliasNode {
		node = *node.Alias
	}
	if strings.ContainsAny(node.Value, "/.") {
		e.other.fill("cacert", node.Value)
		return nil
	}
	node.Style, node.Tag = 0, ""
	var verify *bool
	if err := node.Decode(&verify); err != nil || verify == nil {
		return err
	}
	e.usual.fill("insecure", strconv.FormatBool(!*verify))
	return nil
}

// addRegions reads a list of names, or of names with their values. The first is the default.
func (e cloudEntry) addRegions(entry yaml.Node) {
	var list struct{ Regions []yaml.Node }
	_ = entry.Decode(&list) // a login does not depend on it
	for _, node := range list.Regions {
		var region struct {
			Name   string
			Values yaml.Node
		}
		if node.Decode(&region.Name) != nil && node.Decode(&region) != nil {
			continue
		}
		e.other.fill("region_name", region.Name)
		if region.Name == cmp.Or(e.usual["region_name"], e.other["region_name"]) {
			_ = e.asFallback().add(region.Values)
		}
	}
}
