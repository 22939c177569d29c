package cluster

import (
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/source"
)

func ingresses(c clients, policy desired.Policy) []*informer {
	return []*informer{
		newInformer("Ingresses", c.networking.Ingresses(""), metav1.ListOptions{}, func(i *networkingv1.Ingress) trimmed {
			return asker{policy.Reader().ReadIngress(i)}
		}),
		newInformer("IngressClasses", c.networking.IngressClasses(), metav1.ListOptions{}, func(class *networkingv1.IngressClass) trimmed {
			if !strings.EqualFold(class.Annotations[networkingv1.AnnotationIsDefaultIngressClass], "true") {
				return nil
			}
			return defaultClass(class.Name)
		}),
	}
}

type defaultClass source.Class

func (c defaultClass) addTo(b *builder) {
	b.DefaultClasses = append(b.DefaultClasses, source.Class(c))
}
