package source

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/reason"
)

// The kinds that are told apart.
const (
	IngressKind     = "Ingress"
	ServiceKind     = "Service"
	GatewayKind     = "Gateway"
	ListenerSetKind = "ListenerSet"
)

// Object identifies the Kubernetes object that a user would edit.
type Object struct {
	APIVersion, Kind, Namespace, Name string
	UID                               types.UID
}

// String returns, for example, "Ingress shop/web".
func (o Object) String() string { return o.Kind + " " + path.Join(o.Namespace, o.Name) }

// Reference returns the object in the form that an Event recorder takes.
func (o Object) Reference() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID}
}

// HasListeners reports whether the object is a Gateway or a ListenerSet.
func (o Object) HasListeners() bool { return o.Kind == GatewayKind || o.Kind == ListenerSetKind }

// OfGatewayAPI reports whether the object's class is a GatewayClass.
func (o Object) OfGatewayAPI() bool {
	return o.HasListeners() || o.Kind == "HTTPRoute" || o.Kind == "GRPCRoute" || o.Kind == "TLSRoute"
}

// Request is one object asking for one host. Every source of names yields these.
type Request struct {
	Host string
	// Classes is empty for a classless Ingress and for a route that no Gateway accepted.
	// For a Service it has the pools that it is narrowed to.
	Classes []Class
	Object  Object
	Exclude Exclusion
	// Created is the object's creation time in Unix seconds. Within a namespace, older objects get room first.
	Created int64
	// Obstacle is a reason against the request that its own kind of object gives.
	Obstacle reason.Reason
	// NeedsEndpoint is set for a Service that answers only on the nodes where it has a ready endpoint.
	NeedsEndpoint bool
	// Solver is set for an object that cert-manager makes to answer a challenge.
	Solver bool
}

// Class is the name of an IngressClass or a GatewayClass, in lower case.
type Class string

// ParseClasses reads a list of classes.
func ParseClasses(list string) []Class {
	var classes []Class
	for _, item := range List(strings.ToLower(list)) {
		classes = append(classes, Class(item))
	}
	return classes
}

// Exclusion is the value of ExcludeAnnotation. One that is no boolean excludes nothing.
type Exclusion string

// ReadExclusion reads an object's annotations.
func ReadExclusion(annotations map[string]string) Exclusion {
	return Exclusion(strings.ToLower(Unquote(annotations[ExcludeAnnotation])))
}

// Excludes reports whether the object opts out.
func (e Exclusion) Excludes() bool {
	excluded, _ := Switch(string(e))
	return excluded
}

// Valid reports whether the value is a switch.
func (e Exclusion) Valid() bool {
	_, valid := Switch(string(e))
	return valid
}
