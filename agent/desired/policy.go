// Package desired decides what each server should carry, and why a name is left
// out. The agent, the leader and the commands all ask it, so they cannot
// disagree. It does no I/O.
package desired

import (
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

	// Grace is how long a NotReady node is left as it is.
	Grace time.Duration
	// KeepLast leaves a NotReady ingress node as it is until Ready ones that serve its classes have published.
	KeepLast bool

	// WithdrawOn is the reasons, besides its annotation, for which a node steps out.
	WithdrawOn []Withdrawal
	// IngressServices are the ingress controllers' Services. A node with no ready endpoint of any steps out.
	IngressServices []types.NamespacedName
	// ServingPorts are those that an agent tries on its node, unless IngressServices are given.
	ServingPorts []uint16
	// DNSLag is how long DNS may lead to a server after a name has left it.
	DNSLag time.Duration
	// NotServingGrace is how long a node keeps its names after its last ready endpoint has gone.
	NotServingGrace time.Duration
	// IngressSets are the sets of each ingress node that declares none.
	IngressSets []string
	// RemovalDelay is how long a name outlasts the last request for it. If nil, that follows from Guard.
	RemovalDelay *time.Duration
	// Guard holds back the removal of most names at once, and of a name's last copy.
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

func (p Policy) removalDelay() time.Duration {
	if p.RemovalDelay == nil && p.Guard {
		return guardedDelay
	}
	return ptr.Deref(p.RemovalDelay, 0)
}

// waits reports whether a name that nobody asks for may stay for a while.
func (p Policy) waits() bool { return p.Guard || p.removalDelay() > 0 }

// ParseNodeLabels reads a comma-separated list of "key" and "key=value" terms.
// Richer selectors are refused: "a!=b" would match nodes with no label at all.
func ParseNodeLabels(list string) ([]labels.Selector, error) {
	var selectors []labels.Selector
	for _, term := range landb.SplitList(list) {
		operator, values := selection.Exists, []string(nil)
		key, value, exact := strings.Cut(term, "=")
		if exact {
			operator, values = selection.Equals, []string{strings.Trim(value, ` "'`)}
		}
		requirement, err := labels.NewRequirement(strings.TrimSpace(key), operator, values)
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
