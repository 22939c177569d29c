package standin

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// DNS answers for cern.ch from LANDB's lists: a server's name and a suffixed
// alias with A records, and a bare alias with a CNAME to its server.
type DNS struct {
	// Addr is the HOST:PORT of its UDP socket.
	Addr string

	cloud  *Cloud
	frozen zone // guarded by cloud.mu; nil while DNS is up to date

	ttl, delay, queries atomic.Int64
}

// zone maps a name without its domain to its records.
type zone map[string]record

type record struct {
	target    string // the CNAME's, without its domain; empty for none
	addresses []netip.Addr
}

// ListenDNS serves DNS on a free loopback port, until Close.
func (c *Cloud) ListenDNS() (*DNS, error) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	d := &DNS{Addr: conn.LocalAddr().String(), cloud: c}
	c.locked(func() { c.stops = append(c.stops, func() { _ = conn.Close() }) })
	if !c.spawn(func() { d.serve(conn) }) {
		_ = conn.Close()
		return nil, net.ErrClosed
	}
	return d, nil
}

// Freeze makes DNS lag: it keeps giving the present answers until Thaw.
func (d *DNS) Freeze() { d.cloud.locked(func() { d.frozen = d.cloud.zone() }) }

// Thaw lets DNS follow LANDB again.
func (d *DNS) Thaw() { d.cloud.locked(func() { d.frozen = nil }) }

// SetTTL sets the TTL of every record, in whole seconds. It is 0 at first.
func (d *DNS) SetTTL(ttl time.Duration) { d.ttl.Store(int64(ttl.Seconds())) }

// SetDelay makes each answer late. A delay longer than the client waits is a server that does not answer.
func (d *DNS) SetDelay(delay time.Duration) { d.delay.Store(int64(delay)) }

// Queries counts the questions that have come in.
func (d *DNS) Queries() int { return int(d.queries.Load()) }

func (c *Cloud) zone() zone {
	z := zone{}
	for _, s := range c.servers {
		for e := range s.entries {
			switch addresses := z[e.name].addresses; {
			case e.bare():
				z[e.name] = record{shortName(s.Name), []netip.Addr{s.Address}}
			case z[e.name].target == "" && !slices.Contains(addresses, s.Address):
				z[e.name] = record{addresses: append(addresses, s.Address)}
			}
		}
	}
	for _, s := range c.servers {
		if !s.deleted {
			z[shortName(s.Name)] = record{addresses: []netip.Addr{s.Address}}
		}
	}
	return z
}

func (d *DNS) serve(conn net.PacketConn) {
	packet := make([]byte, 1500)
	for {
		n, client, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		d.queries.Add(1)
		response := d.answer(query)
		if packed, err := response.Pack(); err == nil {
			time.AfterFunc(time.Duration(d.delay.Load()), func() {
				_, _ = conn.WriteTo(packed, client) // the client asks again
			})
		}
	}
}

func (d *DNS) answer(query dnsmessage.Message) dnsmessage.Message {
	question := query.Questions[0]
	response := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RecursionAvailable: true},
		Questions: query.Questions,
	}
	var z zone
	d.cloud.locked(func() {
		if z = d.frozen; z == nil {
			z = d.cloud.zone()
		}
	})
	name, inDomain := strings.CutSuffix(strings.ToLower(question.Name.String()), domain+".")
	found, ok := z[name]
	if !inDomain || !ok {
		response.RCode = dnsmessage.RCodeNameError
		return response
	}
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: uint32(d.ttl.Load())}
	if found.target != "" {
		target, err := dnsmessage.NewName(found.target + domain + ".")
		if err != nil {
			response.RCode = dnsmessage.RCodeServerFailure
			return response
		}
		response.Answers = append(response.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.CNAMEResource{CNAME: target}})
		header.Name = target
	}
	if question.Type == dnsmessage.TypeA {
		for _, address := range found.addresses {
			response.Answers = append(response.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: address.As4()}})
		}
	}
	return response
}
