// Package desired says what Kubernetes asks for: which requests are admitted, each
// name's pool, each node's own names, and the fair order of names. It does no I/O.
package desired

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
)

// Policy is the settings that bear on what is published.
type Policy struct {
	// IngressNodes make a node an ingress node when any one of them matches.
	IngressNodes []labels.Selector
	// IngressClasses admits only these classes; empty admits every Ingress.
	IngressClasses []source.Class
	// Classless admits Ingresses with no class, to every pool.
	Classless bool
	// GatewayClasses admits these classes; empty leaves the Gateway API unread.
	GatewayClasses []source.Class
	HostTemplate   Template

	// Offset is the first number.
	Offset landb.Suffix
	// Sticky lets nodes keep their numbers, rather than follow the order of names.
	Sticky bool

	// Grace is how long a NotReady node counts as up.
	Grace time.Duration
	// KeepLast leaves a NotReady node the names that no better node has.
	KeepLast bool

	// WithdrawOn is the reasons, besides its annotation, for which a node gives up its shared names.
	WithdrawOn []*Withdrawal
	// IngressServices are the ingress controllers' Services. A node serves if any has a ready endpoint on it.
	IngressServices []types.NamespacedName
	// ServingPorts are those that an agent tries on its node, unless IngressServices are given.
	ServingPorts []uint16
	// DNSLag is how long DNS may lead to a server after a name has left it.
	DNSLag time.Duration
	// NotServingGrace is how long a check must fail before that counts, and pass before it counts again.
	NotServingGrace time.Duration
	// IngressSets are the sets of each ingress node that declares none.
	IngressSets []string
	// RemovalDelay is how long a name outlasts the last request for it. If nil, that follows from Guard.
	RemovalDelay *time.Duration
	// Guard holds the removals that need a person.
	Guard bool

	// HostAnnotations are the annotations whose values list hosts.
	HostAnnotations []string
	// PublishServices reads those annotations on Services too.
	PublishServices bool
}

// Reader returns the reader of the objects that ask for hosts.
func (p Policy) Reader() source.Reader { return source.Reader{HostAnnotations: p.HostAnnotations} }

// guardedDelay is the removal delay under Guard, unless one is given.
const guardedDelay = 10 * time.Minute

// Delay returns the removal delay that is in force.
func (p Policy) Delay() time.Duration {
	if p.RemovalDelay == nil && p.Guard {
		return guardedDelay
	}
	return ptr.Deref(p.RemovalDelay, 0)
}

// Digest stands for the settings that say which names and sets are asked for. Reports
// store it, so a release that changes its form has every agent take its settings for changed.
func (p Policy) Digest() string {
	var terms []string
	for _, selector := range p.IngressNodes {
		terms = append(terms, selector.String())
	}
	slices.Sort(terms)
	text := fmt.Sprintf("%q %q %t %q %q %q %t %q", terms, slices.Sorted(slices.Values(p.IngressClasses)), p.Classless, slices.Sorted(slices.Values(p.GatewayClasses)),
		p.HostTemplate, slices.Sorted(slices.Values(p.HostAnnotations)), p.PublishServices, slices.Sorted(slices.Values(p.IngressSets)))
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text)))
}

// ParseNodeLabels reads a list of "key" and "key=value" terms.
// Richer selectors are refused: "a!=b" would match nodes with no label at all.
func ParseNodeLabels(list string) ([]labels.Selector, error) {
	var selectors []labels.Selector
	for _, term := range source.List(list) {
		operator, values := selection.Exists, []string(nil)
		key, value, exact := strings.Cut(term, "=")
		if exact {
			operator, values = selection.Equals, []string{source.Unquote(value)}
		}
		requirement, err := labels.NewRequirement(key, operator, values)
		if err != nil {
			return nil, fmt.Errorf("%q is not a label given as key or key=value", term)
		}
		selectors = append(selectors, labels.NewSelector().Add(*requirement))
	}
	if len(selectors) == 0 {
		return nil, errors.New("no label is given, so every alias would be removed")
	}
	return selectors, nil
}

// narrow returns the classes that a filter lets through. An empty filter passes all.
func narrow(classes, filter []source.Class) []source.Class {
	if len(filter) == 0 {
		return classes
	}
	return slices.DeleteFunc(slices.Clone(classes), func(c source.Class) bool { return !slices.Contains(filter, c) })
}
