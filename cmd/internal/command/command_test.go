package command

import (
	"testing"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/preview"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/cmd/internal/settings"
)

const (
	alias = "landb-alias"
	set   = "landb-set"
	owner = "k8s-landb-owner"
)

// machine is a server and its Node, unless it is alone.
type machine struct {
	desired.Node
	has   landb.Metadata
	alone bool
}

func edge(name string, has landb.Metadata) machine {
	return machine{Node: desired.Node{Name: name, Ready: true, Ingress: true}, has: has}
}

func worker(name string, has landb.Metadata) machine {
	return machine{Node: desired.Node{Name: name, Ready: true}, has: has}
}

func (m machine) down() machine                   { m.Ready = false; return m }
func (m machine) gone() machine                   { m.alone = true; return m }
func (m machine) aliases(items ...string) machine { m.Aliases = items; return m }
func (m machine) sets(items ...string) machine    { m.Sets, m.DeclaresSets = items, true; return m }
func (m machine) host(host string) machine        { m.Host = host; return m }

// site is the cluster "us" under the default settings, in which one Ingress asks for shop.
func site(machines ...machine) facts {
	s := facts{scope{ClusterID: "us"}, preview.Inputs{
		Policy: settings.New().Policy, Now: time.Unix(1e9, 0), Project: preview.Project{IDs: []landb.ClusterID{"us"}, Quota: 128},
	}}
	s.Add(&source.Source{Hosts: []string{"shop.cern.ch"}, Object: source.Object{Kind: "Ingress", Namespace: "web", Name: "shop"}})
	for _, m := range machines {
		s.Inputs.Project.Servers = append(s.Inputs.Project.Servers, nova.Server{ID: nova.ServerID(m.Name), Name: m.Name, Metadata: m.has})
		if !m.alone {
			s.Nodes = append(s.Nodes, m.Node)
		}
	}
	return s
}

func (s facts) with(edit func(*facts)) facts { edit(&s); return s }

func otherClass(s *facts) { s.Policy.IngressClasses = []source.Class{"other"} }

func template(s *facts) { s.Policy.HostTemplate, _ = desired.ParseTemplate("edge-{nodeId}.cern.ch") }

// claims gives a node the next number.
func claims(node string, report claim.Report) func(*facts) {
	return func(s *facts) {
		s.Leases = append(s.Leases, claim.Lease{Number: landb.Suffix(len(s.Leases)), Holder: claim.Holder{Node: node, Server: nova.ServerID(node)}, Report: report})
	}
}

func TestPrintable(t *testing.T) {
	if got, want := Printable("é \x1b\t\n\x7f\u009b\u202e\U000e0001\xff"), `é \u001b\u0009\u000a\u007f\u009b\u202e\udb40\udc01`+"\ufffd"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
