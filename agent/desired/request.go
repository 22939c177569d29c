package desired

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	ingressKind            = "Ingress"
	serviceKind            = "Service"
	ingressClassAnnotation = "kubernetes.io/ingress.class"
)

// Object identifies the Kubernetes object that a user would edit.
type Object struct {
	APIVersion, Kind, Namespace, Name string
	UID                               types.UID
}

func readObject(apiVersion, kind string, o metav1.Object) Object {
	return Object{apiVersion, kind, o.GetNamespace(), o.GetName(), o.GetUID()}
}

// String returns, for example, "Ingress shop/web".
func (o Object) String() string { return o.Kind + " " + path.Join(o.Namespace, o.Name) }

// Reference returns the object in the form that an Event recorder takes.
func (o Object) Reference() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID}
}

// Request is one object asking for one host. Every source of names yields these.
type Request struct {
	Host string
	// Classes is empty for a classless Ingress and for a route that no Gateway accepted.
	Classes []Class
	Object  Object
	Exclude Exclusion
	// Created is the object's creation time in Unix seconds. Within a namespace, older objects get room first.
	Created int64
	// NeedsEndpoint is set for a Service that answers only on the nodes where it has a ready endpoint.
	NeedsEndpoint bool
}

// ReadIngress returns a request for each host in an Ingress's rules and TLS blocks.
func ReadIngress(ingress *networkingv1.Ingress) []Request {
	// Controllers disagree on whether the field or the annotation wins, so both count.
	classes := ingress.Annotations[ingressClassAnnotation]
	if field := ingress.Spec.IngressClassName; field != nil {
		classes += "," + *field
	}
	var hosts []string
	for _, rule := range ingress.Spec.Rules {
		hosts = append(hosts, rule.Host)
	}
	for _, tls := range ingress.Spec.TLS {
		hosts = append(hosts, tls.Hosts...)
	}
	return Request{
		Classes: ParseClasses(classes),
		Object:  readObject("networking.k8s.io/v1", ingressKind, ingress),
		Exclude: readExclusion(ingress.Annotations),
		Created: ingress.CreationTimestamp.Unix(),
	}.forHosts(hosts)
}

// forHosts returns a copy of the request for each distinct host.
func (r Request) forHosts(hosts []string) []Request {
	var requests []Request
	for _, r.Host = range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if r.Host != "" {
			requests = append(requests, r)
		}
	}
	return requests
}
