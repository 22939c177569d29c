package nova

import (
	"regexp"
	"strings"

	"landb-alias-agent/agent/landb"
)

// ServerID is the id of a Nova server, in lower case.
type ServerID string

// Server is as much of a Nova server as the product reads.
type Server struct {
	ID       ServerID
	Name     string
	Metadata landb.Metadata
}

// Locator is how a Node names its server.
type Locator struct{ NodeName, ProviderID string }

var idPattern = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z_-]*$`)

// isID admits nothing that has a meaning in a URL. Escaping would not do:
// Nova decodes %2F before it routes a request.
func isID(text string) bool { return len(text) <= 255 && idPattern.MatchString(text) }

// ByName reports whether the server is found by the Node's name: there is no
// providerID, or only the one that k3s and RKE2 make up, which names no server.
func (l Locator) ByName() bool {
	return l.ProviderID == "" || strings.HasPrefix(l.ProviderID, "k3s://") || strings.HasPrefix(l.ProviderID, "rke2://")
}

// ID returns the id in a well-formed OpenStack providerID, whatever its region.
func (l Locator) ID() (ServerID, bool) {
	_, id, err := l.parse()
	return id, err == nil
}

// Matches reports whether s is the Node's server: by id, or under ByName by
// whole name, ignoring case and a final .cern.ch.
func (l Locator) Matches(s Server) bool { return l.matcher()(s) }

// matcher parses the Locator once, for a search through a whole project.
func (l Locator) matcher() func(Server) bool {
	if !l.ByName() {
		id, ok := l.ID()
		return func(s Server) bool { return ok && id == s.ID }
	}
	name := shortName(l.NodeName)
	return func(s Server) bool { return name != "" && name == shortName(s.Name) }
}

// Among returns the single server that matches. Its error is of kind NoServer,
// Ambiguous or Foreign.
func (l Locator) Among(servers []Server) (Server, error) {
	if _, _, err := l.parse(); !l.ByName() && err != nil {
		return Server{}, err
	}
	var found []Server
	matches := l.matcher()
	for _, s := range servers {
		if matches(s) {
			found = append(found, s)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Server{}, errorf(Ambiguous, "%d servers are named %q, among them %s and %s: rename the others, or register the Node with the spec.providerID openstack:///ID",
			len(found), l.NodeName, found[0].ID, found[1].ID)
	case !l.ByName():
		return Server{}, errorf(NoServer, "no server in this project and region has providerID %q", l.ProviderID)
	}
	return Server{}, errorf(NoServer, "no server in this project and region is named %q, and the Node has no spec.providerID from OpenStack", l.NodeName)
}

func (l Locator) parse() (region string, id ServerID, err error) {
	rest, ours := strings.CutPrefix(l.ProviderID, "openstack://")
	region, text, hasRegion := strings.Cut(rest, "/")
	if !hasRegion {
		region, text = "", rest
	}
	if !ours || !isID(text) {
		return "", "", errorf(Foreign, "providerID %q is neither openstack:///ID, openstack://ID nor openstack://REGION/ID", l.ProviderID)
	}
	return region, ServerID(strings.ToLower(text)), nil
}

// namePattern is for Nova's name filter, an unanchored regular expression that ignores case.
func (l Locator) namePattern() string {
	return `^` + regexp.QuoteMeta(shortName(l.NodeName)) + `(\.cern\.ch)?$`
}

func shortName(name string) string {
	return strings.TrimSuffix(strings.ToLower(name), ".cern.ch")
}
