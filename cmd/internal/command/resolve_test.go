package command

import (
	"net"
	"strings"
	"testing"
	"time"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/withdraw"
	"landb-alias-agent/leader/dns"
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
	d := dnsWait{server: dns.Server(emptyDNS(t)), names: []landb.Name{"shop"}}
	if got, _ := d.obstacle(t.Context(), withdraw.Progress{Until: time.Now().Add(time.Hour)}); !strings.Contains(got, "no address for shop.cern.ch") {
		t.Errorf("within the lag: got %q", got)
	}
	if got, _ := d.obstacle(t.Context(), withdraw.Progress{Until: time.Now()}); got != "" {
		t.Errorf("after the lag: got %q", got)
	}
}
