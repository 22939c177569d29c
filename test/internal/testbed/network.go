package testbed

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
)

// addressesGiven counts over all Beds, so that two in one project share no address.
var addressesGiven atomic.Uint32

// network gives each node an address on loopback, and plays its ingress controller's port.
type network struct {
	// reserved holds the port on 127.0.0.1. So no other Bed, in whatever process, has the
	// same, and nothing that listens on every address can answer for a closed one.
	reserved net.Listener

	mu        sync.Mutex
	addresses map[string]netip.Addr
	listeners map[string]net.Listener
}

func newNetwork() (*network, error) {
	reserved, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return &network{reserved: reserved, addresses: map[string]netip.Addr{}, listeners: map[string]net.Listener{}}, nil
}

func (n *network) close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	err := n.reserved.Close()
	for _, listener := range n.listeners {
		err = errors.Join(err, listener.Close())
	}
	clear(n.listeners)
	return err
}

// ServingPort returns the port that stands in for 443 on every node.
func (b *Bed) ServingPort() uint16 { return b.network.reserved.Addr().(*net.TCPAddr).AddrPort().Port() }

// NodeAddress returns a node's InternalIP. It goes with the name, so an agent may start before its Node exists.
func (b *Bed) NodeAddress(node string) netip.Addr {
	n := b.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, ok := n.addresses[node]; !ok {
		i := addressesGiven.Add(1) - 1
		n.addresses[node] = netip.AddrFrom4([4]byte{127, byte(1 + i/(250*250)), byte(i / 250 % 250), byte(1 + i%250)})
	}
	return n.addresses[node]
}

// SetServing opens or closes a node's port, as its ingress controller does when it starts or fails.
func (b *Bed) SetServing(node string, serving bool) error {
	address := netip.AddrPortFrom(b.NodeAddress(node), b.ServingPort())
	n := b.network
	n.mu.Lock()
	defer n.mu.Unlock()
	listener, open := n.listeners[node]
	switch {
	case open == serving:
		return nil
	case open:
		delete(n.listeners, node)
		return listener.Close()
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return fmt.Errorf("the test bed needs all of 127.0.0.0/8 on loopback, as Linux has it: %w", err)
	}
	n.listeners[node] = listener
	go hangUp(listener)
	return nil
}

// hangUp keeps the listener's queue from filling, after which the port would seem closed.
func hangUp(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_ = conn.Close()
	}
}
