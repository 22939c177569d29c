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

	"landb-alias-agent/agent/landb"
)

// Policy is the settings that bear on what is published.
type Policy struct {
	// IngressNodes make a node an ingress node when any one of them matches.
	IngressNodes []labels.Selector
	// IngressClasses admits only these classes; empty admits every Ingress.
	IngressClasses []Class
	// Classless admits Ingresses with no class, to every pool.
	Classless bool
	// GatewayClasses admits these classes; empty leaves the Gateway API unread.
	GatewayClasses []Class
	HostTemplate   Template

	// Offset is the first number.
	Offset landb.Suffix
	// Sticky lets nodes keep their numbers, rather than follow the order of names.
	Sticky bool

	// Grace is how long a NotReady node is left as it is.
	Grace time.Duration
	// KeepLast leaves a NotReady ingress node as it is unless Ready ones serve its classes.
	KeepLast bool
}

// Class is the name of an IngressClass or a GatewayClass, in lower case.
type Class string

// ParseClasses reads a comma-separated list of classes.
func ParseClasses(list string) []Class {
	var classes []Class
	for _, item := range landb.SplitList(strings.ToLower(list)) {
		classes = append(classes, Class(item))
	}
	return classes
}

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
func narrow(classes, filter []Class) []Class {
	if len(filter) == 0 {
		return classes
	}
	return slices.DeleteFunc(slices.Clone(classes), func(c Class) bool { return !slices.Contains(filter, c) })
}
