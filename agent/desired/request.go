package desired

import (
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	ingressKind     = "Ingress"
	serviceKind     = "Service"
	gatewayKind     = "Gateway"
	listenerSetKind = "ListenerSet"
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

func (o Object) hasListeners() bool { return o.Kind == gatewayKind || o.Kind == listenerSetKind }

// ofGatewayAPI reports whether the object's class is a GatewayClass.
func (o Object) ofGatewayAPI() bool {
	return o.hasListeners() || o.Kind == "HTTPRoute" || o.Kind == "GRPCRoute" || o.Kind == "TLSRoute"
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
	Obstacle Reason
	// NeedsEndpoint is set for a Service that answers only on the nodes where it has a ready endpoint.
	NeedsEndpoint bool
	// solver is set for an object that cert-manager makes to answer a challenge.
	solver bool
}
