package source

import (
	"regexp"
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
	case strings.HasSuffix("."+name, landb.Domain):
		return reason.DomainTwice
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

// ParseAlias reads one item of AliasesAnnotation, where the domain is optional.
func ParseAlias(text string) (landb.Entry, reason.Reason) {
	text = Normalize(text)
	entry := landb.ParseEntry(text)
	switch name := string(entry.Name); {
	case strings.Count(text, landb.Domain) > 1:
		return entry, reason.DomainTwice
	case nearDomain.MatchString(name):
		return entry, reason.UnclearDomain
	default:
		return entry, CheckName(name)
	}
}

// nearDomain matches the usual slips for the domain, such as shop.cern and shop.cern.c.
var nearDomain = regexp.MustCompile(`\.cern(\.?[a-z]{1,3})?$|cern\.ch\b`)

// ofOtherDomain reports whether a host outside the domain is plainly meant to be.
func ofOtherDomain(host string) bool {
	dot := strings.LastIndex(host, ".")
	return dot > 0 && strings.Trim(host[dot+1:], "0123456789") != "" && !nearDomain.MatchString(host) &&
		len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) == 0
}

// bareName matches what may be meant as a host without its domain.
var bareName = regexp.MustCompile(`^[^.#]+$`)
