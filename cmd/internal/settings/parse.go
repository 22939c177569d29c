package settings

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
)

// maxOffset is far above any number that LANDB is known to have taken.
const maxOffset = 100_000

var spacedJoint = regexp.MustCompile(`[ \t]*([=/])[ \t]*`)

// words reads a list, in which "role = ingress" and "kube-system / traefik" are one item each.
func words(text string) []string { return source.List(spacedJoint.ReplaceAllString(text, "$1")) }

// each reads a list by its items.
func each[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (all []T, _ error) {
		for _, item := range words(text) {
			parsed, err := parse(item)
			if err != nil {
				return nil, fmt.Errorf("%q: %w", item, err)
			}
			all = append(all, parsed)
		}
		return all, nil
	}
}

// orNone lets a variable turn a list off, which an empty one cannot.
func orNone[T any](parse func(string) ([]T, error)) func(string) ([]T, error) {
	return func(text string) ([]T, error) {
		if strings.EqualFold(text, "none") {
			return nil, nil
		}
		return parse(text)
	}
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		for _, choice := range choices {
			if strings.EqualFold(text, choice) {
				return choice, nil
			}
		}
		return "", errors.New("it must be " + strings.Join(choices, " or "))
	}
}

func sticky(text string) (bool, error) {
	policy, err := oneOf("sorted", "sticky")(text)
	return policy == "sticky", err
}

func objectName(text string) (string, error) {
	if text = strings.ToLower(text); text != "" && len(validation.IsDNS1123Subdomain(text)) > 0 {
		return "", errors.New("it is not a valid Kubernetes name")
	}
	return text, nil
}

func namespace(text string) (string, error) {
	if text = strings.ToLower(text); len(validation.IsDNS1123Label(text)) > 0 {
		return "", errors.New("it is not a valid namespace")
	}
	return text, nil
}

func namespacedName(example string) func(string) (types.NamespacedName, error) {
	return func(text string) (types.NamespacedName, error) {
		space, name, _ := strings.Cut(text, "/")
		space, spaceErr := namespace(strings.TrimSpace(space))
		name, nameErr := objectName(strings.TrimSpace(name))
		if text != "" && (spaceErr != nil || nameErr != nil || name == "") {
			return types.NamespacedName{}, errors.New("it must be namespace/name, such as " + example)
		}
		return types.NamespacedName{Namespace: space, Name: name}, nil
	}
}

func clusterID(text string) (landb.ClusterID, error) {
	if len(text) > landb.MaxValue || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", fmt.Errorf("it must be at most %d printable ASCII characters", landb.MaxValue)
	}
	return landb.ClusterID(text), nil
}

func address(text string) (string, error) {
	if _, port, _ := net.SplitHostPort(text); port == "" {
		return "", errors.New("it must be [HOST]:PORT, such as :8080")
	}
	return text, nil
}

func dnsServer(text string) (string, error) {
	if _, port, _ := net.SplitHostPort(text); text != "" && port == "" {
		return "", errors.New("it must be HOST:PORT, such as 192.0.2.1:53")
	}
	return text, nil
}

func ipAddress(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if text != "" && err != nil {
		return ip, errors.New("it must be an IP address")
	}
	return ip, nil
}

func port(text string) (uint16, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil || n == 0 {
		return 0, errors.New("it must be a port from 1 to 65535")
	}
	return uint16(n), nil
}

func duration(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(strings.ToLower(text))
		if err != nil || d < least {
			return 0, fmt.Errorf("it must be a duration of at least %s, such as 90s or 5m", least)
		}
		return d, nil
	}
}

func removalDelay(text string) (*time.Duration, error) {
	if text == "" {
		return nil, nil
	}
	delay, err := duration(0)(text)
	return &delay, err
}

func offset(text string) (landb.Suffix, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > maxOffset {
		return 0, fmt.Errorf("it must be a whole number from 0 to %d", maxOffset)
	}
	return landb.Suffix(n), nil
}

// class allows a slash, which classes given by annotation may have. It refuses
// what can match no class, since that would withdraw every name.
func class(text string) (source.Class, error) {
	if strings.ContainsAny(text, "=*[]") {
		return "", errors.New("it is not a class name")
	}
	return source.Class(strings.ToLower(text)), nil
}

func sets(text string) ([]string, error) {
	if utf8.RuneCountInString(text) > landb.MaxValue {
		return nil, fmt.Errorf("it must be at most %d characters", landb.MaxValue)
	}
	names := source.Sets(text)
	for _, name := range names {
		if !source.IsSet(name) {
			return nil, fmt.Errorf("%q cannot be the name of a set; part several with commas", name)
		}
	}
	return names, nil
}

func annotationKey(text string) (string, error) {
	if len(validation.IsQualifiedName(strings.ToLower(text))) > 0 {
		return "", errors.New("it is not an annotation's key")
	}
	return text, nil
}
