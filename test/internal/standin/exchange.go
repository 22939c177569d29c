package standin

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	keystonePath = "/identity"
	novaPath     = "/compute" // followed by /REGION/INTERFACE
	maxBody      = 114688
)

// reply is an answer; the zero value drops the connection.
type reply struct {
	status int
	header http.Header
	body   io.Reader
}

// object is a JSON object in a reply.
type object map[string]any

func jsonReply(status int, body object) reply {
	data, err := json.Marshal(body)
	if err != nil {
		panic(err)
	}
	r := emptyReply(status)
	r.header.Set("Content-Type", "application/json")
	r.body = bytes.NewReader(data)
	return r
}

func emptyReply(status int) reply {
	return reply{status, http.Header{"X-Openstack-Request-Id": {"req-" + uuid(rand.Text())}}, http.NoBody}
}

// exchange is one request on its way through the cloud.
type exchange struct {
	cloud   *Cloud
	ctx     context.Context
	call    *Call  // its outcome is guarded by cloud.mu
	origin  string // scheme and host, as the client sees them
	rest    string // the path below the service's root
	project string // the project id in a Nova path, if any
	subject string // the token that a Keystone call is about
	invalid error  // why Nova's schema rejects the body

	// serve handles the request as if there were no fault, once however often it is called.
	serve func() reply
}

func (c *Cloud) receive(r *http.Request, origin string) (*exchange, error) {
	var body []byte
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	x := &exchange{cloud: c, ctx: r.Context(), origin: origin, subject: r.Header.Get("X-Subject-Token"), call: &Call{
		Time:      time.Now(),
		Method:    r.Method,
		Path:      r.URL.Path,
		Query:     r.URL.Query(),
		UserAgent: r.UserAgent(),
		Token:     r.Header.Get("X-Auth-Token"),
		Body:      string(body),
	}}
	if rest, ok := strings.CutPrefix(r.URL.Path, novaPath+"/"); ok {
		x.routeNova(rest)
		x.serve = sync.OnceValue(x.serveNova)
	} else {
		x.routeKeystone()
		x.serve = sync.OnceValue(x.serveKeystone)
	}
	return x, nil
}

// start records the call and handles it in the background, so that the work can
// outlast the client's patience.
func (x *exchange) start() <-chan reply {
	c := x.cloud
	call := *x.call
	c.locked(func() { c.calls = append(c.calls, x.call) })
	fault := c.pickFault(call)
	if fault == nil {
		fault = func(x *exchange) reply { return x.serve() }
	}
	done := make(chan reply, 1)
	started := c.spawn(func() {
		r := fault(x)
		c.locked(func() { x.call.Done, x.call.Status = time.Now(), r.status })
		done <- r
	})
	if !started {
		done <- reply{}
	}
	return done
}

// await reports whether event came before cancel or Close. Either channel may be nil.
func (x *exchange) await(event, cancel <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-cancel:
	case <-x.cloud.closed:
	}
	return false
}
