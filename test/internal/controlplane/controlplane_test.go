package controlplane

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestControlPlaneEnforcesRBACAndAuditsEachToken(t *testing.T) {
	ctx := t.Context()
	c, err := Start(ctx, Options{Audit: true})
	check(t, err)
	defer c.Stop()
	check(t, c.Apply(ctx, []byte("---\n# nothing\n---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {name: nobody, namespace: default}")))
	used, err := c.Token(ctx, "default", "nobody")
	check(t, err)
	unused, err := c.Token(ctx, "default", "nobody")
	check(t, err)

	config := rest.CopyConfig(c.Config)
	config.BearerToken = used
	if _, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing Nodes with no role: %v, want Forbidden", err)
	}

	var requests []Request
	check(t, wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		requests, err = c.Requests(used)
		return len(requests) > 0, err
	}))
	if r := requests[0]; len(requests) != 1 || r.Verb != "list" || r.Resource != "nodes" || r.Code != 403 {
		t.Errorf("audited %+v, want one refused list of nodes", requests)
	}
	if requests, err := c.Requests(unused); err != nil || len(requests) > 0 {
		t.Errorf("audited %+v, %v for a token that was never used", requests, err)
	}

	c.StopAPIServer()
	if _, err := c.Token(ctx, "default", "nobody"); err == nil {
		t.Error("the API server answers after StopAPIServer")
	}
	check(t, c.StartAPIServer(ctx))
	_, err = c.Kubectl(ctx, "get", "serviceaccount", "nobody")
	check(t, err)
}

func TestCacheIsFilledOnceAndOnlyByAWholeFetch(t *testing.T) {
	cache := t.TempDir()
	var fetches atomic.Int32
	fetch := func(_ context.Context, prefix string) (string, error) {
		fetches.Add(1)
		err := os.Mkdir(prefix, 0o750)
		for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
			err = errors.Join(err, os.WriteFile(filepath.Join(prefix, name), nil, 0o600))
		}
		return prefix, err
	}
	cutShort := errors.New("cut short")
	_, err := cached(t.Context(), cache, func(ctx context.Context, prefix string) (string, error) {
		dir, _ := fetch(ctx, prefix)
		return dir, cutShort
	})
	if !errors.Is(err, cutShort) {
		t.Fatalf("a failed fetch gave %v", err)
	}

	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			dir, err := cached(t.Context(), cache, fetch)
			if err := errors.Join(err, complete(dir)); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if got := fetches.Load(); got != 2 {
		t.Errorf("%d fetches, want the failed one and one more", got)
	}
}

func TestIncompleteAssetsAreNamed(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	if _, err := Programs(t.Context()); err == nil || !strings.Contains(err.Error(), "KUBEBUILDER_ASSETS") || !strings.Contains(err.Error(), "etcd") {
		t.Errorf("got %v, want an error that names the variable and the missing program", err)
	}
}
