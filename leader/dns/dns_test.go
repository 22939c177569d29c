package dns

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
)

// serve answers over UDP and TCP on one loopback port.
func serve(t *testing.T, handler dns.HandlerFunc) Server {
	t.Helper()
	for range 20 { // the port may be taken for the other protocol
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = tcp.Close() })
		udp, err := net.ListenPacket("udp", tcp.Addr().String())
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = udp.Close() })
		go func() { _ = dns.ActivateAndServe(tcp, nil, handler) }()
		go func() { _ = dns.ActivateAndServe(nil, udp, handler) }()
		return Server(tcp.Addr().String())
	}
	t.Fatal("found no free port")
	return ""
}

func zone(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	add := func(format string, args ...any) {
		record, _ := dns.NewRR(fmt.Sprintf(format, args...))
		reply.Answer = append(reply.Answer, record)
	}
	switch query.Question[0].Name {
	case "shop.cern.ch.":
		add("shop.cern.ch. 60 A 192.0.2.10")
		add("shop.cern.ch. 60 A 192.0.2.9")
	case "bare.cern.ch.":
		add("bare.cern.ch. 300 CNAME node.cern.ch.")
		add("node.cern.ch. 20 A 192.0.2.1")
	case "wide.cern.ch.":
		for i := range 100 {
			add("wide.cern.ch. 5 A 192.0.2.%d", i)
		}
	case "broken.cern.ch.":
		reply.Rcode = dns.RcodeServerFailure
	case "referred.cern.ch.":
		reply.RecursionAvailable = false
	default:
		reply.Rcode = dns.RcodeNameError
	}
	if w.LocalAddr().Network() == "udp" {
		reply.Truncate(dns.MinMsgSize)
	}
	_ = w.WriteMsg(reply)
}

func TestLookup(t *testing.T) {
	server := serve(t, zone)
	for host, want := range map[string]string{
		"shop.cern.ch":     "{[192.0.2.9 192.0.2.10] 1m0s} <nil>",
		"shop.cern.ch.":    "{[192.0.2.9 192.0.2.10] 1m0s} <nil>",
		"bare.cern.ch":     "{[192.0.2.1] 5m0s} <nil>",
		"wide.cern.ch":     "192.0.2.98 192.0.2.99] 5s} <nil>",
		"missing.cern.ch":  "{[] 0s} <nil>",
		"broken.cern.ch":   "it answered SERVFAIL",
		"referred.cern.ch": "it neither has the zone nor recurses",
	} {
		if got := fmt.Sprint(server.Lookup(t.Context(), host)); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %s, want it to end in %s", host, got, want)
		}
	}
}

func TestALookupEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server, start := serve(t, func(dns.ResponseWriter, *dns.Msg) { cancel() }), time.Now()
	if _, err := server.Lookup(ctx, "shop.cern.ch"); err == nil || time.Since(start) >= timeout {
		t.Errorf("got %v after %s, want an error before the timeout", err, time.Since(start))
	}
}
