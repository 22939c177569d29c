package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/klog/v2"

	"landb-alias-agent/agent"
	"landb-alias-agent/cmd/internal/version"
)

// endpoints serves /metrics, /healthz and /readyz, from before there is an agent to ask.
type endpoints struct {
	registry *prometheus.Registry
	agent    atomic.Pointer[agent.Agent]
	server   *http.Server
	failed   chan error
}

// serve calls stop if the server fails later on.
func serve(ctx context.Context, address string, stop context.CancelFunc) (*endpoints, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics-bind-address: %w", err)
	}
	e := &endpoints{registry: newRegistry(), failed: make(chan error, 1)}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(e.registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.Handle("GET /healthz", e.probe((*agent.Agent).Healthy, nil))
	mux.Handle("GET /readyz", e.probe((*agent.Agent).Ready, errors.New("waiting for the API server")))
	e.server = &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() {
		e.failed <- fmt.Errorf("serving metrics: %w", e.server.Serve(listener))
		stop()
	}()
	klog.FromContext(ctx).Info("Serving metrics and health", "address", listener.Addr().String())
	return e, nil
}

func newRegistry() *prometheus.Registry {
	registry, build := prometheus.NewRegistry(), version.Get()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "landb_build_info", Help: "1, with the build in its labels.",
		ConstLabels: prometheus.Labels{"version": build.Version, "commit": build.Commit, "goversion": build.GoVersion},
	}).Set(1)
	return registry
}

// probe answers with check, or with starting while there is no agent yet.
func (e *endpoints) probe(check func(*agent.Agent) error, starting error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		err := starting
		if a := e.agent.Load(); a != nil {
			err = check(a)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}

// failure returns why the server stopped, or nil while it runs.
func (e *endpoints) failure() error {
	select {
	case err := <-e.failed:
		return err
	default:
		return nil
	}
}

func (e *endpoints) close() { _ = e.server.Close() }
