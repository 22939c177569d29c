package source

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The kinds that are told apart.
const (
	NodeKind        = "Node"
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

// Request is one object asking for one host.
type Request struct {
	Host string
	*Source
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
