// Package source turns an Ingress, a Service, a Gateway or a route into requests for
// hosts, and reads values as people type them. It does no I/O.
package source

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/reason"
)

// These bound what one object can cost, so that it harms no other.
const (
	maxHosts   = 5000
	maxClasses = 16
	// maxText is longer than any valid host, class or boolean.
	maxText = 300
)

// MaxServices is how many Services may have their endpoints followed, at one watch each.
const MaxServices = 500

// The annotations of objects that ask for hosts.
const (
	// HostsAnnotation may leave out the domain, as a Node's annotations may. Other tools' keys may not.
	HostsAnnotation   = "landb.cern.ch/hosts"
	PoolAnnotation    = "landb.cern.ch/ingress-class"
	ExcludeAnnotation = "landb.cern.ch/exclude"
)

const (
	ingressClassAnnotation = "kubernetes.io/ingress.class"
	solverLabel            = "acme.cert-manager.io/http01-solver"
)

// Source is all that matters of an object that asks for hosts. It shares no memory with the object.
type Source struct {
	// Request is what it asks for, but for the host.
	Request Request
	// Hosts is sorted, and has each host once.
	Hosts []string
	// Skipped has one entry for each limit that the object is past.
	Skipped []Skip
}

// NewSource trims an object of any kind, given its hosts and its comma-separated classes.
// What comes first in either list counts, up to the limit.
func NewSource(apiVersion, kind string, o metav1.Object, classes string, hosts []string) Source {
	s := Source{Request: Request{
		Object:  Object{apiVersion, kind, o.GetNamespace(), o.GetName(), o.GetUID()},
		Exclude: clip(ReadExclusion(o.GetAnnotations())),
		Created: o.GetCreationTimestamp().Unix(),
		Solver:  o.GetLabels()[solverLabel] == "true",
	}}
	for i, class := range ParseClasses(classes) {
		if i == maxClasses || len(class) > validation.DNS1123SubdomainMaxLength && len(s.Skipped) == 0 {
			s.Skipped = []Skip{{string(clip(class)), s.Request.Object, reason.TooManyClasses}}
		}
		if i < maxClasses { // one that is too long matches nothing, but keeps the object from being classless
			s.Request.Classes = append(s.Request.Classes, clip(class))
		}
	}

	var ours, others []string
	seen := map[string]bool{"": true}
	for _, host := range hosts {
		switch {
		case seen[host], len(ours) > maxHosts:
		case strings.HasSuffix(Normalize(host), landb.Domain):
			seen[host], ours = true, append(ours, clip(host))
		case len(others) < maxHosts:
			seen[host], others = true, append(others, clip(host))
		}
	}
	if len(ours) > maxHosts {
		s.Skipped = append(s.Skipped, Skip{ours[maxHosts], s.Request.Object, reason.TooManyHosts})
	}
	ours = append(ours, others...) // which are only there to be explained
	s.Hosts = slices.Clone(ours[:min(len(ours), maxHosts)])
	slices.Sort(s.Hosts)
	return s
}

// clip copies text, since a piece of an annotation would keep all of it in
// memory. It keeps both ends of a long one, and so a host's domain.
func clip[Text ~string](text Text) Text {
	if len(text) > maxText {
		return Text(strings.ToValidUTF8(fmt.Sprintf("%s...%s", text[:maxText/2], text[len(text)-maxText/2:]), ""))
	}
	return Text(strings.Clone(string(text)))
}

// Reader trims the objects that ask for hosts.
type Reader struct {
	// HostAnnotations are the annotations whose values list hosts.
	HostAnnotations []string
}

// AnnotatedHosts returns the hosts in an object's HostAnnotations. Quotes and brackets are
// ignored. Spaces part only whole hosts, so "my shop.cern.ch" is reported and gives no "shop".
func (r Reader) AnnotatedHosts(o metav1.Object) []string {
	var hosts []string
	for _, key := range r.HostAnnotations {
		for item := range strings.FieldsFuncSeq(o.GetAnnotations()[key], func(c rune) bool { return strings.ContainsRune(",;\r\n\"'[]\ufeff", c) }) {
			words := strings.Fields(item)
			if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(word, ".") }) {
				words = []string{item}
			}
			for _, word := range words {
				if word = Normalize(word); key == HostsAnnotation && word != "" && !strings.Contains(word, ".") {
					word += landb.Domain
				}
				hosts = append(hosts, word)
			}
		}
	}
	return hosts
}

// ReadIngress trims an Ingress to the hosts in its rules, TLS blocks and annotations.
func (r Reader) ReadIngress(ingress *networkingv1.Ingress) *Source {
	// Controllers disagree on whether the field or the annotation wins, so both count.
	classes := ingress.Annotations[ingressClassAnnotation]
	if field := ingress.Spec.IngressClassName; field != nil {
		classes = *field + "," + classes
	}
	var hosts []string
	for _, rule := range ingress.Spec.Rules {
		hosts = append(hosts, rule.Host)
	}
	for _, tls := range ingress.Spec.TLS {
		hosts = append(hosts, tls.Hosts...)
	}
	return new(NewSource("networking.k8s.io/v1", IngressKind, ingress, classes, append(hosts, r.AnnotatedHosts(ingress)...)))
}

// ReadService trims a Service. It returns nil for one whose annotations list no host.
func (r Reader) ReadService(service *corev1.Service) *Source {
	hosts := r.AnnotatedHosts(service)
	if len(hosts) == 0 {
		return nil
	}
	s := NewSource("v1", ServiceKind, service, service.Annotations[PoolAnnotation], hosts)
	switch service.Spec.Type {
	case corev1.ServiceTypeLoadBalancer:
		s.Request.Obstacle = reason.LoadBalancerService
	case corev1.ServiceTypeExternalName:
		s.Request.Obstacle = reason.ExternalNameService
	case corev1.ServiceTypeNodePort:
		s.Request.NeedsEndpoint = service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
	default:
		s.Request.NeedsEndpoint = true
	}
	return &s
}

// UsesEndpoints reports whether some name follows the endpoints of this Service.
func (s *Source) UsesEndpoints() bool {
	return s.Request.NeedsEndpoint && !s.Request.Exclude.Excludes() && slices.ContainsFunc(s.Hosts, func(host string) bool {
		_, why := ParseHost(host)
		return why == ""
	})
}
