package landbalias

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

const (
	requestTimeout = 30 * time.Second
	pageSize       = 250
	// relistPeriod ends each watch. None is resumed, since one that spans a restore of etcd is stale for good.
	relistPeriod = 10 * time.Minute
)

var resource = schema.GroupVersionResource{Group: "landb.cern.ch", Version: "v1alpha1", Resource: "landbaliases"}

// client reads and writes the objects.
type client struct {
	dynamic.NamespaceableResourceInterface
}

func decode(u *unstructured.Unstructured) (o object, err error) {
	u.SetManagedFields(nil) // an update without them leaves them as they are
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &o)
	if o.Name != "" && err != nil { // an edit that the schema allows and Go cannot read is overwritten like any other
		o.Status, err = status{}, nil
	}
	return o, err
}

// listAndWatch returns every object, and the changes from then on.
func (c client) listAndWatch(ctx context.Context) (map[key]object, watch.Interface, error) {
	objects := map[key]object{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		pageCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := c.List(pageCtx, options)
		cancel()
		if err != nil {
			return nil, nil, err
		}
		for i := range page.Items {
			o, err := decode(&page.Items[i])
			if err != nil {
				return nil, nil, err
			}
			objects[o.key()] = o
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			changes, err := c.Watch(ctx, metav1.ListOptions{ResourceVersion: page.GetResourceVersion(), TimeoutSeconds: new(int64(relistPeriod.Seconds()))})
			return objects, changes, err
		}
	}
}

// put creates an object that has no resource version, and updates one that has.
func (c client) put(ctx context.Context, o object) (object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	o.APIVersion, o.Kind = resource.GroupVersion().String(), "LandbAlias"
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&o)
	if err != nil {
		return o, err
	}
	u := &unstructured.Unstructured{Object: content}
	if o.ResourceVersion == "" {
		u, err = c.Namespace(o.Namespace).Create(ctx, u, metav1.CreateOptions{})
	} else {
		u, err = c.Namespace(o.Namespace).Update(ctx, u, metav1.UpdateOptions{})
	}
	if err != nil {
		return o, err
	}
	return decode(u)
}

func (c client) remove(ctx context.Context, k key) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.Namespace(k.Namespace).Delete(ctx, k.Name, metav1.DeleteOptions{})
}
