package landbalias

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

const (
	requestTimeout = 30 * time.Second
	pageSize       = 100
)

var resource = schema.GroupVersionResource{Group: "landb.cern.ch", Version: "v1alpha1", Resource: "landbaliases"}

// client reads and writes the objects. It gives an informer typed ones, which take far less memory.
type client struct {
	api dynamic.NamespaceableResourceInterface
	// listed is set from a list until the watch that follows it.
	listed bool
}

func decode(u *unstructured.Unstructured) *object {
	u.SetManagedFields(nil) // an update without them leaves them as they are
	o := &object{}
	if runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, o) != nil {
		o.Status = objectStatus{} // an edit that the schema allows and Go cannot read is overwritten like any other
	}
	return o
}

func (c *client) informer() cache.SharedInformer {
	lw := &cache.ListWatch{ListWithContextFunc: c.list, WatchFuncWithContext: c.watch}
	informer := cache.NewSharedInformer(cache.ToListWatcherWithWatchListSemantics(lw, c), &unstructured.Unstructured{}, 0)
	_ = informer.SetTransform(func(item any) (any, error) { // which fails only on an informer that runs
		if u, ok := item.(*unstructured.Unstructured); ok {
			return decode(u), nil
		}
		return item, nil
	})
	return informer
}

// IsWatchListSemanticsUnSupported turns streaming lists off, since pages bound memory on any API server.
func (*client) IsWatchListSemanticsUnSupported() bool { return true }

// list decodes page by page, where the informer would wait for the last.
func (c *client) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	page, err := c.api.List(ctx, metav1.ListOptions{Limit: pageSize, Continue: options.Continue})
	if err != nil {
		return nil, err
	}
	list := &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}}
	for i := range page.Items {
		list.Items = append(list.Items, decode(&page.Items[i]))
	}
	c.listed = true
	return list, nil
}

// watch resumes none, since a watch that spans a restore of etcd is stale for good.
func (c *client) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if !c.listed {
		return nil, apierrors.NewResourceExpired("the watch has ended")
	}
	c.listed = false
	return c.api.Watch(ctx, options)
}

// write creates an object that has no resource version, updates one that has, and deletes for nil.
func (c *client) write(ctx context.Context, k key, o *object) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	api := c.api.Namespace(k.Namespace)
	if o == nil {
		return api.Delete(ctx, k.Name, metav1.DeleteOptions{})
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return err
	}
	if u := (&unstructured.Unstructured{Object: content}); o.ResourceVersion == "" {
		_, err = api.Create(ctx, u, metav1.CreateOptions{})
	} else {
		_, err = api.Update(ctx, u, metav1.UpdateOptions{})
	}
	return err
}
