package cluster

import (
	"cmp"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// store is what a reflector fills. client-go's informers put a queue between the two, and so
// cannot tell when their store has caught up with a second list. Here that is one step.
type store struct {
	informer *informer

	mu sync.Mutex
	// items are in order of name, so that decisions are repeatable.
	items []*item
	// err is why the items cannot be trusted.
	err error
}

// item is what is kept of an object. It is never changed.
type item struct {
	namespace, name string
	trimmed         trimmed
}

func (*item) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (i *item) DeepCopyObject() runtime.Object { return i }

func compareItems(a, b *item) int {
	return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
}

func newItem(object metav1.Object, kept trimmed) *item {
	return &item{object.GetNamespace(), object.GetName(), kept}
}

func (s *store) read() ([]trimmed, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return nil, s.err
	}
	objects := make([]trimmed, len(s.items))
	for i, item := range s.items {
		objects[i] = item.trimmed
	}
	return objects, nil
}

func (s *store) distrust(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
	s.informer.notify(significant)
}

// Replace takes the items of a whole list, in order.
func (s *store) Replace(list []any, _ string) error {
	items := make([]*item, len(list))
	for i := range list {
		items[i] = list[i].(*item)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil || !reflect.DeepEqual(items, s.items) {
		s.items, s.err = items, nil
		s.informer.notify(significant)
	}
	if !s.informer.small {
		go debug.FreeOSMemory() // a list is the largest garbage that this program makes
	}
	return nil
}

func (s *store) Add(object any) error { return s.Update(object) }

func (s *store) Update(object any) error {
	kept, err := s.informer.trim(object.(runtime.Object))
	if err == nil {
		s.put(newItem(object.(metav1.Object), kept))
	}
	return err
}

func (s *store) Delete(object any) error {
	s.put(newItem(object.(metav1.Object), nil))
	return nil
}

func (*store) Resync() error { return nil }

// put leaves an equal item in place, so that snapshots go on sharing it.
func (s *store) put(next *item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var before trimmed
	i, found := slices.BinarySearchFunc(s.items, next, compareItems)
	if found {
		before = s.items[i].trimmed
	}
	switch {
	case reflect.DeepEqual(before, next.trimmed):
		return
	case next.trimmed == nil:
		s.items = slices.Delete(s.items, i, i+1)
	case found:
		s.items[i] = next
	default:
		s.items = slices.Insert(s.items, i, next)
	}
	s.informer.changed(before, next.trimmed)
}
