package command

import (
	"net"
	"strings"
	"testing"
	"time"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/cmd/internal/settings"
)

// emptyDNS returns the address of a server for which no name exists.
func emptyDNS(t *testing.T) string {
	t.Helper()
	conn, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for message := make([]byte, 512); ; {
			n, from, err := conn.ReadFrom(message)
			if err != nil {
				return
			}
			message[2], message[3] = 0x85, 0x83 // an authoritative NXDOMAIN
			_, _ = conn.WriteTo(message[:n], from)
		}
	}()
	return conn.LocalAddr().String()
}

func TestANameThatDoesNotResolveProvesNothing(t *testing.T) {
	w := withdrawal{o: Options{Resolve: true, Settings: &settings.Settings{DNSServer: emptyDNS(t), Policy: desired.Policy{DNSLag: time.Hour}}}, hosts: []string{"shop.cern.ch"}, addresses: []string{"192.0.2.1"}}
	if got := w.dnsObstacle(t.Context(), time.Now()); !strings.Contains(got, "no address for shop.cern.ch") {
		t.Errorf("within the lag: got %q", got)
	}
	if got := w.dnsObstacle(t.Context(), time.Now().Add(-time.Hour)); got != "" {
		t.Errorf("after the lag: got %q", got)
	}
}

func TestAnExcludedNodeWaitsForDNS(t *testing.T) {
	w := withdrawal{node: worker("w", nil).Node}
	if !w.needsNoWait() {
		t.Error("a worker has to wait")
	}
	if w.node.Exclude = "true"; w.needsNoWait() {
		t.Error("an excluded node can be drained at once")
	}
}
