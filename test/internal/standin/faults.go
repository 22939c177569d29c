package standin

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Fault takes the place of the normal handling of one request.
type Fault func(*exchange) reply

// Hook picks the fault for a call, or nil for none. Hooks run one at a time, so
// they can count without a lock. They may use the Cloud, but must not wait.
type Hook func(Call) Fault

// Inject shows every request to hook until remove is called. Of several hooks,
// the oldest that returns a fault decides.
func (c *Cloud) Inject(hook Hook) (remove func()) {
	c.locked(func() { c.hooks = append(c.hooks, &hook) })
	return func() {
		c.locked(func() {
			c.hooks = slices.DeleteFunc(slices.Clone(c.hooks), func(h *Hook) bool { return h == &hook })
		})
	}
}

// Always gives fault to every call that matches, as in Always(Call.IsWrite, Drop()).
func Always(match func(Call) bool, fault Fault) Hook {
	return func(call Call) Fault {
		if !match(call) {
			return nil
		}
		return fault
	}
}

// Times gives fault to the first n calls that match.
func Times(n int, match func(Call) bool, fault Fault) Hook {
	return func(call Call) Fault {
		if n == 0 || !match(call) {
			return nil
		}
		n--
		return fault
	}
}

func (c *Cloud) pickFault(call Call) Fault {
	c.hookMu.Lock()
	defer c.hookMu.Unlock()
	var hooks []*Hook
	c.locked(func() { hooks = c.hooks })
	for _, hook := range hooks {
		if fault := (*hook)(call); fault != nil {
			return fault
		}
	}
	return nil
}

// Respond answers as given and applies nothing. The header may be nil.
func Respond(status int, header http.Header, body string) Fault {
	return func(*exchange) reply { return reply{status, header.Clone(), strings.NewReader(body)} }
}

// ProxyError answers with a proxy's HTML page, such as its 404, 502 or 503.
func ProxyError(status int) Fault {
	page := fmt.Sprintf("<html><body><h1>%d %s</h1></body></html>\n", status, http.StatusText(status))
	return Respond(status, http.Header{"Content-Type": {"text/html"}}, page)
}

// RateLimited answers 429 with a Retry-After header.
func RateLimited(retryAfter time.Duration) Fault {
	return Respond(http.StatusTooManyRequests, http.Header{"Retry-After": {strconv.Itoa(int(retryAfter.Seconds()))}}, "Too Many Requests\n")
}

// InternalError answers with Nova's 500, which a refusal by LANDB also gives.
func InternalError() Fault { return func(*exchange) reply { return unexpectedError() } }

// Forbidden answers with the 403 of Nova's policy, which is not about quota.
func Forbidden() Fault {
	return func(*exchange) reply {
		return novaError(http.StatusForbidden, "Policy doesn't allow os_compute_api:server-metadata:create to be performed.")
	}
}

// Drop closes the connection without an answer.
func Drop() Fault { return func(*exchange) reply { return reply{} } }

// Hang neither applies nor answers, until the client gives up.
func Hang() Fault {
	return func(x *exchange) reply {
		x.await(nil, x.ctx.Done())
		return reply{}
	}
}

// Slow handles the request after d, unless the client has given up by then.
func Slow(d time.Duration) Fault {
	return func(x *exchange) reply {
		if !x.cloud.sleep(d, x.ctx.Done()) {
			return reply{}
		}
		return x.serve()
	}
}

// ApplyThen handles the request, then lets answer speak in its place:
// ApplyThen(Drop()), ApplyThen(InternalError()), ApplyThen(Hang()).
func ApplyThen(answer Fault) Fault {
	return func(x *exchange) reply {
		x.serve()
		return answer(x)
	}
}

// ApplyLate lets answer speak first, and handles the request d later:
// ApplyLate(d, Drop()), or ApplyLate(d, Hang()) to count from the client's time-out.
func ApplyLate(d time.Duration, answer Fault) Fault {
	return func(x *exchange) reply {
		r := answer(x)
		x.cloud.spawn(func() {
			if x.cloud.sleep(d, nil) {
				x.serve()
			}
		})
		return r
	}
}

// Endless answers 200 with a JSON document that never ends.
func Endless() Fault {
	return func(x *exchange) reply {
		body := io.MultiReader(strings.NewReader(`{"metadata":{"endless":"`), endless{x.ctx})
		return reply{http.StatusOK, http.Header{"Content-Type": {"application/json"}}, body}
	}
}

type endless struct{ ctx context.Context }

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'x'
	}
	return len(p), e.ctx.Err()
}

// Gate holds requests until the test releases them.
type Gate struct {
	arrived, released chan struct{}
	arrive, release   sync.Once
}

// NewGate returns a gate that is shut.
func NewGate() *Gate { return &Gate{arrived: make(chan struct{}), released: make(chan struct{})} }

// Arrived is closed once a request has reached the gate.
func (g *Gate) Arrived() <-chan struct{} { return g.arrived }

// Release opens the gate for good.
func (g *Gate) Release() { g.release.Do(func() { close(g.released) }) }

// Hold handles the request on Release, or never if the client gives up first.
// ApplyThen(gate.Hold()) applies it at once and holds only the answer.
func (g *Gate) Hold() Fault {
	return func(x *exchange) reply { return g.pass(x, x.ctx.Done()) }
}

// HoldAndApply handles the request on Release, even if the client has gone.
func (g *Gate) HoldAndApply() Fault {
	return func(x *exchange) reply { return g.pass(x, nil) }
}

func (g *Gate) pass(x *exchange, cancel <-chan struct{}) reply {
	g.arrive.Do(func() { close(g.arrived) })
	if !x.await(g.released, cancel) {
		return reply{}
	}
	return x.serve()
}
