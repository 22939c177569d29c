// Package nova_test tries the Nova client against the stand-in.
package nova_test

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"

	"landb-alias-agent/agent/nova"
	"landb-alias-agent/test/internal/standin"
)

// A rig is a client with a trust, and a cloud with one server.
type rig struct {
	*nova.Client
	cloud   *standin.Cloud
	server  *standin.Server
	id      nova.ServerID
	secret  *secret
	metrics *prometheus.Registry
}

// withRig runs test on a fake clock.
func withRig(t *testing.T, test func(*testing.T, rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := rig{cloud: standin.New(), secret: &secret{}, metrics: prometheus.NewRegistry()}
		defer r.cloud.Close()
		r.server = r.cloud.AddServer("node-1")
		r.id = nova.ServerID(r.server.ID)
		r.use(t, r.cloud.Credentials().TrustCloudConf())
		test(t, r)
	})
}

// use replaces the client with one that starts from conf.
func (r *rig) use(t *testing.T, conf string) {
	t.Helper()
	r.secret.set(conf)
	r.metrics = prometheus.NewRegistry()
	var err error
	r.Client, err = nova.New(t.Context(), nova.Options{Secret: r.secret.read, Registerer: r.metrics, UserAgent: "tester/1", Transport: r.cloud})
	must(t, err)
}

func (r rig) get(ctx context.Context) error {
	_, err := r.Metadata(ctx, r.id)
	return err
}

func (r rig) post(ctx context.Context) error {
	_, err := r.Update(ctx, r.id, map[string]string{"landb-alias": "app"})
	return err
}

func (r rig) list(ctx context.Context) error {
	_, err := r.List(ctx, nil)
	return err
}

type secret struct {
	mu    sync.Mutex
	conf  string
	reads int
}

func (s *secret) set(conf string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conf = conf
}

func (s *secret) read(context.Context) (map[string][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads++
	return map[string][]byte{"cloud.conf": []byte(s.conf)}, nil
}

// setVariables leaves no OS_* variable but these, given as NAME=value.
func setVariables(t *testing.T, variables ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OS_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func isLogin(c standin.Call) bool { return c.Op == standin.OpLogin }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, kind nova.Kind, text string) {
	t.Helper()
	if err == nil || nova.KindOf(err) != kind || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got kind %d, %v; want kind %d and one line with %q", nova.KindOf(err), err, kind, text)
	}
}

func wantCount(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %d, want %d", what, got, want)
	}
}
