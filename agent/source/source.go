// Package source turns an Ingress, a Service, a Gateway or a route into requests for
// hosts, and reads values as people type them. It does no I/O.
package source

import (
	"fmt"
	"net/netip"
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
	maxKeys    = 16
	// maxText is longer than any valid host, class or boolean.
	maxText = 300
)

// MaxServices is how many Services may have their endpoints followed, at one watch each.
const MaxServices = 500

const (
	ingressClassAnnotation = "kubernetes.io/ingress.class"
	solverLabel            = "acme.cert-manager.io/http01-solver"
)

// Source is all that matters of an object that may ask for hosts. It keeps none of the object's maps or lists alive.
type Source struct {
	Object Object
	// Created is the object's creation time in Unix seconds. Within a namespace, older objects get room first.
	Created int64
	// Hosts is sorted, and has each host once.
	Hosts []string
	// Classes is empty for a classless Ingress and for a route that no Gateway accepted.
	// For a Service it has the pools that it is narrowed to.
	Classes []Class
	// Skipped has what could not be read, and one entry for each limit that the object is past.
	Skipped []Skip
	// Obstacle is a reason against every host that the kind of object itself gives.
	Obstacle reason.Reason
	// ExternalIPs are set for a Service that answers only on the nodes that have one of them.
	ExternalIPs []netip.Addr
	// NeedsEndpoint is set for a Service that answers only on the nodes where it has a ready endpoint.
	NeedsEndpoint bool
	Excluded      bool
	// Solver is set for an object that cert-manager makes to answer a challenge.
	Solver bool
	// KeepOnly is set while the object's listener is not ready. It keeps a published name, and adds none.
	KeepOnly bool
}

// Reader trims the objects that ask for hosts.
type Reader struct {
	// HostAnnotations are the annotations whose values list hosts.
	HostAnnotations []string
}

// read trims an object of any kind, given its list of classes and the hosts in its spec.
// What comes first in either list counts, up to the limit.
func (r Reader) read(apiVersion, kind string, o metav1.Object, classes string, hosts []string) *Source {
	s := &Source{
		Object:  Object{apiVersion, kind, o.GetNamespace(), o.GetName(), o.GetUID()},
		Created: o.GetCreationTimestamp().Unix(),
		Solver:  o.GetLabels()[solverLabel] == "true",
	}
	s.Skipped = r.Misplaced(o, s.Object)
	text, excluded, valid := ReadSwitch(o, ExcludeAnnotation)
	if s.Excluded = excluded; !valid {
		s.skip(text, reason.BadExclusion)
	}
	s.setClasses(ParseClasses(classes))
	for _, key := range r.HostAnnotations {
		for _, item := range List(o.GetAnnotations()[key]) {
			switch host := Normalize(item); {
			case key == HostsAnnotation && bareName.MatchString(host):
				hosts = append(hosts, host+landb.Domain)
			case strings.HasSuffix(host, landb.Domain), ofOtherDomain(host):
				hosts = append(hosts, host)
			case len(s.Skipped) < maxHosts:
				s.skip(item, reason.UnclearDomain)
			}
		}
	}
	s.setHosts(hosts)
	return s
}

func (s *Source) skip(value string, why reason.Reason) {
	s.Skipped = append(s.Skipped, Skip{clip(value), s.Object, why})
}

func (s *Source) setClasses(classes []Class) {
	reported := false
	for i, class := range classes {
		if !reported && (i == maxClasses || len(class) > validation.DNS1123SubdomainMaxLength) {
			reported = true
			s.skip(string(class), reason.TooManyClasses)
		}
		if i < maxClasses { // one that is too long matches nothing, but keeps the object from being classless
			s.Classes = append(s.Classes, clip(class))
		}
	}
}

func (s *Source) setHosts(hosts []string) {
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
		s.skip(ours[maxHosts], reason.TooManyHosts)
	}
	ours = append(ours, others...) // which are only there to be explained
	s.Hosts = slices.Clone(ours[:min(len(ours), maxHosts)])
	slices.Sort(s.Hosts)
}

// clip copies text, since a piece of an annotation would keep all of it in
// memory. It keeps both ends of a long one, and so a host's domain.
func clip[Text ~string](text Text) Text {
	if len(text) > maxText {
		return Text(strings.ToValidUTF8(fmt.Sprintf("%s...%s", text[:maxText/2], text[len(text)-maxText/2:]), ""))
	}
	return Text(strings.Clone(string(text)))
}

// ReadIngress trims an Ingress to the hosts in its rules, TLS blocks and annotations.
func (r Reader) ReadIngress(ingress *networkingv1.Ingress) *Source {
	// Controllers disagree on whether the field or the annotation wins, so both count.
	classes := ingress.Annotations[ingressClassAnnotation]
	if field := ingress.Spec.IngressClassName; field != nil {
		classes = *field + "\n" + classes
	}
	var hosts []string
	for _, rule := range ingress.Spec.Rules {
		hosts = append(hosts, rule.Host)
	}
	for _, tls := range ingress.Spec.TLS {
		hosts = append(hosts, tls.Hosts...)
	}
	return r.read("networking.k8s.io/v1", IngressKind, ingress, classes, hosts)
}

// ReadService trims a Service. One that lists no host is still known, so that it can be told when its names leave.
func (r Reader) ReadService(service *corev1.Service) *Source {
	pools, _ := Declared(service, PoolAnnotation)
	s := r.read("v1", ServiceKind, service, pools, nil)
	local := service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
	switch kind := service.Spec.Type; {
	case len(s.Hosts) == 0:
	case kind == corev1.ServiceTypeLoadBalancer:
		s.Obstacle = reason.LoadBalancerService
	case kind == corev1.ServiceTypeExternalName:
		s.Obstacle = reason.ExternalNameService
	case kind == corev1.ServiceTypeNodePort:
		s.NeedsEndpoint = local
	default:
		for _, text := range service.Spec.ExternalIPs {
			address, _ := netip.ParseAddr(text) // one that is not valid matches no node
			s.ExternalIPs = append(s.ExternalIPs, address.Unmap())
		}
		s.NeedsEndpoint = local || len(s.ExternalIPs) == 0
	}
	return s
}

// UsesEndpoints reports whether some name follows the endpoints of this Service.
func (s *Source) UsesEndpoints() bool {
	return s.NeedsEndpoint && !s.Excluded && slices.ContainsFunc(s.Hosts, func(host string) bool {
		_, why := ParseHost(host)
		return why == ""
	})
}
