package nova

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/gcfg.v1"
)

const byteOrderMark = "\ufeff"

var (
	sectionLine = regexp.MustCompile(`^\[\s*([^\]]*?)\s*\]`)
	settingLine = regexp.MustCompile(`^([\w-]+)\s*(.*)$`)
	// gcfg cuts a bare value at # or ;, drops quotes within it, and reads \n and \t
	// as white space. These are the forms in which a secret arrives as it was typed.
	intactValue = regexp.MustCompile(`^([^#;"\\]*|"([^"\\]|\\["\\])*"(\s+[#;].*)?)$`)
	wrongQuotes = regexp.MustCompile(`^('.*'|[“‘].*[”’])$`)
)

// parseCloudConf reads the [Global] section of cloud-provider-openstack's file.
// It gives gcfg one value at a time: a line that we have no use for is then
// never fatal, and an error can name the key instead of quoting the text.
func parseCloudConf(text string) (settings, error) {
	lines := map[string]string{} // what follows each key; the last one wins
	var inGlobal, found bool
	for line := range strings.Lines(strings.ReplaceAll(strings.TrimPrefix(text, byteOrderMark), "\r", "\n")) {
		line = strings.TrimSpace(line)
		if m := sectionLine.FindStringSubmatch(line); m != nil {
			inGlobal = strings.EqualFold(m[1], "global")
			found = found || inGlobal
		} else if m := settingLine.FindStringSubmatch(line); m != nil && inGlobal {
			lines[strings.ReplaceAll(strings.ToLower(m[1]), "_", "-")] = m[2]
		}
	}
	if !found {
		return nil, errors.New("there is no [Global] section: put that line above the settings, and save the file as UTF-8")
	}
	trust, _ := parseValue("trust-id", lines["trust-id"], false) // an error is found below
	s := settings{}
	for _, key := range slices.Sorted(maps.Keys(spellings)) {
		names := strings.Fields(spellings[key].conf)
		if trust != "" && (key == "user_id" || key == "password") {
			slices.Reverse(names) // the trustee's keys win, as in cloud-provider-openstack
		}
		for _, name := range names {
			rest, ok := lines[name]
			if !ok {
				continue
			}
			value, err := parseValue(name, rest, isSecret(key))
			if err != nil {
				return nil, err
			}
			s.fill(key, value)
		}
	}
	return s, nil
}

func parseValue(name, rest string, secret bool) (string, error) {
	raw, ok := strings.CutPrefix(rest, "=")
	if !ok {
		return "", fmt.Errorf("%s is not followed by =: write %[1]s = VALUE", name)
	}
	raw = strings.TrimSpace(raw)
	var one struct{ Global struct{ Value string } }
	if secret && !intactValue.MatchString(raw) || wrongQuotes.MatchString(raw) || gcfg.ReadStringInto(&one, "[Global]\nvalue="+raw) != nil {
		return "", fmt.Errorf(`%s would be misread: put the whole value in double quotes, with \" for each " and \\ for each \ in it`, name)
	}
	return one.Global.Value, nil
}
