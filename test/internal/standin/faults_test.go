package standin_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"landb-alias-agent/test/internal/standin"
)

// giveUpAfter limits the session's calls from now on.
func (s *session) giveUpAfter(d time.Duration) {
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(s.t.Context(), d)
	s.t.Cleanup(cancel)
}

func TestFaults(t *testing.T) {
	const never = time.Duration(-1)
	for name, test := range map[string]struct {
		fault             standin.Fault
		status            int
		answered, applied time.Duration
	}{
		"proxy":            {standin.ProxyError(404), 404, 0, never},
		"rate limit":       {standin.RateLimited(time.Second), 429, 0, never},
		"policy":           {standin.Forbidden(), 403, 0, never},
		"drop":             {standin.Drop(), 0, 0, never},
		"hang":             {standin.Hang(), 0, time.Minute, never},
		"slow":             {standin.Slow(time.Second), 200, time.Second, time.Second},
		"too slow":         {standin.Slow(2 * time.Minute), 0, time.Minute, never},
		"apply, then drop": {standin.ApplyThen(standin.Drop()), 0, 0, 0},
		"apply, then 500":  {standin.ApplyThen(standin.InternalError()), 500, 0, 0},
		"late":             {standin.ApplyLate(time.Second, standin.ProxyError(504)), 504, 0, time.Second},
		"after a time-out": {standin.ApplyLate(time.Second, standin.Hang()), 0, time.Minute, time.Minute + time.Second},
	} {
		onFakeClock(t, name, func(t *testing.T, s *session) {
			start, applied := time.Now(), make(chan time.Duration, 1)
			s.Observe(func(standin.Write) { applied <- time.Since(start) })
			s.Inject(standin.Always(standin.Call.IsWrite, test.fault))
			s.giveUpAfter(time.Minute)
			equal(t, s.get(s.a), 200)
			equal(t, s.publish(s.a, "app"), test.status)
			equal(t, time.Since(start), test.answered)
			select {
			case got := <-applied:
				equal(t, got, test.applied)
			case <-time.After(time.Hour):
				equal(t, never, test.applied)
			}
			call := s.Calls().Writes()[0]
			equal(t, call.Status, test.status)
			equal(t, call.Applied, test.applied != never)
			equal(t, len(s.Resolve("app")) == 1, call.Applied)
		})
	}
}

func TestHooksCountAndAreRemoved(t *testing.T) {
	s := newSession(t)
	s.Inject(standin.Times(1, standin.Call.IsAliasPost, standin.RateLimited(30*time.Second)))
	remove := s.Inject(standin.Always(standin.Call.IsNova, standin.ProxyError(502)))
	equal(t, s.post(s.a, keys{"landb-set": "web"}), 502)
	equal(t, s.send(s.a, keys{"landb-alias": "app"}).header.Get("Retry-After"), "30")
	equal(t, s.publish(s.a, "app"), 502)
	remove()
	equal(t, s.publish(s.a, "app"), 200)
}

func TestGate(t *testing.T) {
	onFakeClock(t, "holds one call and no other", func(t *testing.T, s *session) {
		gate, status := standin.NewGate(), make(chan int)
		s.Inject(standin.Times(1, standin.Call.IsWrite, gate.Hold()))
		go func() { status <- s.publish(s.a, "held") }()
		<-gate.Arrived()
		equal(t, s.publish(s.a, "first"), 200)
		synctest.Wait()
		carries(t, s.a, "first")
		gate.Release()
		equal(t, <-status, 200)
		carries(t, s.a, "held")
	})
	onFakeClock(t, "when the client has gone", func(t *testing.T, s *session) {
		gate := standin.NewGate()
		s.Inject(standin.Times(1, standin.Call.IsWrite, gate.Hold()))
		s.Inject(standin.Times(1, standin.Call.IsWrite, gate.HoldAndApply()))
		for _, server := range []*standin.Server{s.a, s.b} {
			s.giveUpAfter(time.Minute)
			equal(t, s.publish(server, "app"), 0)
		}
		gate.Release()
		synctest.Wait()
		equal(t, s.Resolve("app"), []*standin.Server{s.b})
	})
	onFakeClock(t, "Close frees the client", func(t *testing.T, s *session) {
		s.Inject(standin.Always(standin.Call.IsWrite, standin.NewGate().HoldAndApply()))
		time.AfterFunc(time.Second, s.Close)
		equal(t, s.publish(s.a, "app"), 0)
	})
}

func TestLatency(t *testing.T) {
	onFakeClock(t, "a POST brings back a key deleted meanwhile", func(t *testing.T, s *session) {
		s.a.SetMetadata(keys{"old": "1"})
		s.SetLatency(time.Second)
		go s.delete(s.a, "old")
		time.Sleep(time.Second / 2)
		s.post(s.a, keys{"new": "2"})
		equal(t, len(s.Calls().Status(204)), 1)
		equal(t, s.a.Metadata(), keys{"old": "1", "new": "2"})
	})
	onFakeClock(t, "a write that has begun lands without its client", func(t *testing.T, s *session) {
		s.SetLatency(2 * time.Second)
		s.giveUpAfter(time.Second)
		equal(t, s.publish(s.a, "app"), 0)
		carries(t, s.a)
		time.Sleep(2 * time.Second)
		carries(t, s.a, "app")
	})
}

func TestFaultsOnEveryTransport(t *testing.T) {
	for name, connect := range map[string]func(*session){
		"memory": func(*session) {},
		"plain": func(s *session) {
			must(s.t, s.Listen("127.0.0.1:0"))
			s.client = &http.Client{Transport: &http.Transport{}}
		},
		"TLS": func(s *session) {
			must(s.t, s.ListenTLS("127.0.0.1:0"))
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(s.CAPEM())
			s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t)
			connect(s)
			equal(t, s.login(s.Credentials()).status, 201)
			s.Inject(standin.Always(standin.Call.IsWrite, standin.ApplyThen(standin.Drop())))
			equal(t, s.publish(s.a, "app"), 0)
			carries(t, s.a, "app")

			s.Inject(standin.Always(standin.Call.IsNova, standin.Endless()))
			response, err := s.open(http.MethodGet, s.url(s.a), "")
			must(t, err)
			_, err = io.CopyN(io.Discard, response.Body, 1<<20)
			must(t, err)
			must(t, response.Body.Close())
		})
	}
}
