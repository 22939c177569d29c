package source

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"landb-alias-agent/agent/landb"

	"landb-alias-agent/agent/reason"
)

// maxName leaves room in one value for any suffix.
const maxName = landb.MaxValue - len(landb.SuffixMark+"999999999-")

// ParseHost returns the alias for a host, or why there is none. It ignores
// letter case and a final dot.
func ParseHost(host string) (landb.Name, reason.Reason) {
	name, ours := strings.CutSuffix(Normalize(host), landb.Domain)
	if !ours {
		return "", reason.OtherDomain
	}
	return landb.Name(name), CheckName(name)
}

// Normalize returns a host in lower case, without quotes or a final dot.
func Normalize(host string) string { return strings.TrimSuffix(strings.ToLower(Unquote(host)), ".") }

// CheckName returns why a name, given without the domain, cannot be an alias.
func CheckName(name string) reason.Reason {
	switch {
	case strings.Contains(name, "*"):
		return reason.Wildcard
	case strings.Contains(name, landb.SuffixMark):
		return reason.ReservedSuffix
	case len(name) > maxName:
		return reason.TooLong
	}
	for label := range strings.SplitSeq(name, ".") {
		if len(label) > validation.DNS1123LabelMaxLength {
			return reason.TooLong
		}
		if len(validation.IsDNS1123Label(label)) > 0 {
			return reason.InvalidName
		}
	}
	return ""
}
