package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/nova"
)

// reason is a desired.Reason, or one of those below.
type reason string

const (
	notRequested   reason = "NotRequested"
	noIngressNode  reason = "NoReadyIngressNode"
	noNodeInPool   reason = "NoNodeInPool"
	nodeNotReady   reason = "NodeNotReady"
	serverNotFound reason = "ServerNotFound"
	refused        reason = "Refused"
	overQuota      reason = "OverQuota"
	pending        reason = "Pending"
	stale          reason = "Stale"
	dnsDiffers     reason = "DNSDiffers"
)

// errNoReport is for a node with no claim, which is where refusals are read.
var errNoReport = errors.New("LANDB may have refused it, which off the ingress nodes only an AliasRefused Event on the Node shows")

// step is one link between Kubernetes and DNS. It is broken if it has a reason.
type step struct {
	Step    string `json:"step"`
	Reason  reason `json:"reason"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// carrier is a server that carries the name, or should.
type carrier struct {
	Node       string        `json:"node"`
	ServerID   nova.ServerID `json:"serverID"`
	ServerName string        `json:"serverName"`
	Wanted     []string      `json:"wanted"`
	Current    []string      `json:"current"`
	Reason     reason        `json:"reason"`
	err        error
}

type explanation struct {
	scope
	Host     string    `json:"host"`
	Requests []request `json:"requests"`
	Servers  []carrier `json:"servers"`
	// Steps end with the first that is broken.
	Steps []step `json:"steps"`
}

// Explain follows one name.
func Explain(ctx context.Context, o Options) (Code, error) {
	host := readHost(o.Host)
	if host == "" {
		return Failed, fmt.Errorf("%q is not a name, a host or a URL", o.Host)
	}
	if _, port, _ := net.SplitHostPort(o.DNSServer); o.DNSServer != "" && port == "" {
		return Failed, fmt.Errorf("--dns-server must be HOST:PORT, not %q", o.DNSServer)
	}
	s, err := gather(ctx, o)
	if err != nil {
		return Failed, err
	}
	e := s.explain(host)
	if e.last().Reason == "" && (o.Resolve || o.DNSServer != "") {
		answers, err := resolve(ctx, o.DNSServer, append(e.serverHosts(), host))
		if err != nil {
			return Failed, err
		}
		e.Steps = append(e.Steps, dnsStep(host, e.serverHosts(), answers))
	}
	if err := o.print(e, e.draw); err != nil || e.last().Reason != "" {
		return Differs, err
	}
	return Fine, nil
}

// pastedHost is more lenient than url.Parse, which wants a scheme and a well-formed path.
var pastedHost = regexp.MustCompile(`^(?:\w+://)?(?:[^/@]*@)?([^\s/:?#]+)(?::\d+)?(?:[/?#].*)?$`)

// readHost takes a name as people paste it, and returns "" if there is none in it.
func readHost(text string) string {
	var host string
	if m := pastedHost.FindStringSubmatch(strings.Trim(strings.ToLower(text), " \t\r\n\"'`‘’“”<>(),;")); m != nil {
		host = strings.TrimSuffix(m[1], ".")
	}
	if entry := landb.ParseEntry(host); entry.Suffix != landb.NoSuffix { // as plan prints it
		return entry.Name.Host()
	}
	if host != "" && !strings.Contains(host, ".") {
		host += landb.Domain
	}
	return host
}

func (e explanation) last() step { return e.Steps[len(e.Steps)-1] }

func (s survey) explain(host string) explanation {
	state, prospects := s.forecast()
	name, invalid := desired.ParseHost(host)
	e := explanation{scope: s.scope, Host: host, Requests: s.requests(state, prospects, host), Servers: s.carriers(prospects, name)}
	var objects, admitted, nodes []string
	for _, r := range e.Requests {
		if objects = append(objects, r.object()); r.Reason == "" {
			admitted = append(admitted, r.object())
		}
	}
	for _, c := range e.Servers {
		if len(c.Wanted) > 0 {
			nodes = append(nodes, c.Node)
		}
	}
	e.Steps = []step{
		{Step: "name", Message: "the alias is " + string(name)},
		{Step: "requested", Message: "by " + cell(slices.Compact(objects))},
		{Step: "admitted", Message: "for " + cell(slices.Compact(admitted))},
		{Step: "nodes", Message: "it belongs on " + cell(nodes)},
		serverStep(e.Servers),
	}
	breaks := func(i int, why reason, message, remedy string) {
		e.Steps = append(e.Steps[:i], step{e.Steps[i].Step, why, message, remedy})
	}
	switch {
	case invalid != "":
		breaks(0, reason(invalid), invalid.Cause(), invalid.Remedy())
	case len(objects) == 0:
		breaks(1, notRequested, "no object asks for it",
			"add the host to an Ingress, or to a Node's annotation "+desired.AliasesAnnotation+"; Gateways and routes are read only under --gateway-class")
	case len(admitted) == 0:
		r := e.Requests[0]
		breaks(2, r.Reason, fmt.Sprintf("%s asks for %s, but %s", r.object(), r.Value, r.Message), r.Remedy)
	case len(nodes) > 0:
	case len(state.Askers(name)) == 0:
		breaks(3, nodeNotReady, cell(admitted)+" is not Ready", "bring the node back, or give the name to another")
	default:
		e.Steps = append(e.Steps[:3], noNode(prospects))
	}
	return e
}

// noNode says why no node carries an admitted name.
func noNode(prospects []prospect) step {
	if slices.ContainsFunc(prospects, func(p prospect) bool { return p.Numbered() }) {
		return step{"nodes", noNodeInPool, "no Ready ingress node is in the pool of its class",
			"add the class to " + desired.PoolAnnotation + " on a Ready ingress node, or give the object a class that one serves"}
	}
	return step{"nodes", noIngressNode, "there is no Ready ingress node",
		"give a Ready node a label from --ingress-node-labels, and no " + desired.ExcludeAnnotation}
}

// requests returns who asks for a host. A wildcard counts only if nothing names the host.
func (s survey) requests(state *desired.State, prospects []prospect, host string) []request {
	exact, wildcards := []request{}, []request{}
	for _, r := range s.Requests {
		_, why := state.Judge(r)
		if rest, wild := strings.CutPrefix(r.Host, "*"); strings.EqualFold(strings.TrimSuffix(r.Host, "."), host) {
			exact = append(exact, newRequest(r.Host, r.Object, why))
		} else if wild && strings.HasSuffix(host, rest) {
			wildcards = append(wildcards, newRequest(r.Host, r.Object, why))
		}
	}
	// A node that is not Ready wants nothing, so ask what it would want if it were.
	_, recovered := s.suppose(func(n *desired.Node) { n.Ready = true }).forecast()
	name, _ := desired.ParseHost(host)
	for i, p := range prospects[:len(s.Nodes)] {
		if p.Standing != desired.Ready {
			p = recovered[i]
		}
		if !p.Node.Ingress || len(state.Askers(name)) == 0 {
			for _, entry := range named(p.Entries(p.number), name) {
				exact = append(exact, newRequest(entry.String(), p.Node.Object(), ""))
			}
		}
		for _, skip := range p.Skipped(p.number) {
			asked := landb.ParseEntry(strings.TrimSuffix(readHost(skip.Value), landb.Domain)).Name
			if (asked.Host() == host || string(asked) == host) && skip.Reason != desired.BadExclusion {
				exact = append(exact, newRequest(skip.Value, skip.Object, skip.Reason))
			}
		}
	}
	if len(exact) == 0 {
		return wildcards
	}
	return exact
}

// carriers includes servers outside the cluster, which may share the name or stand in its way.
func (s survey) carriers(prospects []prospect, name landb.Name) []carrier {
	carriers, seen := []carrier{}, map[nova.ServerID]bool{}
	for _, p := range prospects {
		seen[p.server.ID] = true
		has, wanted := named(p.server.Metadata.Entries(), name), named(p.Entries(p.number), name)
		c := carrier{p.Node.Name, p.server.ID, p.server.Name, landb.Texts(wanted), landb.Texts(has), "", p.err}
		switch {
		case len(has)+len(wanted) == 0:
			continue
		case p.err != nil:
			c.Reason = serverNotFound
		case p.Standing == desired.Kept:
			c.Wanted = c.Current
		case len(wanted) == 0 && !p.foreign:
			c.Reason = stale
		case len(has) > 0: // under whatever number, it is in DNS
		case slices.Contains(p.refused, name):
			c.Reason = refused
		case len(named(p.over, name)) > 0:
			c.Reason = overQuota
		case !p.Node.Ingress:
			c.Reason, c.err = pending, errNoReport
		default:
			c.Reason = pending
		}
		carriers = append(carriers, c)
	}
	for _, server := range s.servers {
		if has := named(server.Metadata.Entries(), name); len(has) > 0 && !seen[server.ID] {
			carriers = append(carriers, carrier{ServerID: server.ID, ServerName: server.Name, Wanted: []string{}, Current: landb.Texts(has)})
		}
	}
	return carriers
}

// serverStep puts what needs a person before what may pass by itself.
func serverStep(carriers []carrier) step {
	for _, fault := range []step{
		{"servers", serverNotFound, "cannot find the server of %s", "check the Node's spec.providerID, and the project and region of the credentials"},
		{"servers", refused, "LANDB refused it on %s", "free the name if another device has it, or choose another; the agent keeps retrying"},
		{"servers", overQuota, "the metadata quota leaves it out on %s", "ask for a higher metadata_items quota, or publish fewer names"},
		{"servers", pending, "the agent has not written it yet on %s", "wait a moment; if it lasts, check that an agent runs there, and read its log and the Node's Events"},
		{"servers", stale, "it is still on %s, where it does not belong", "wait a moment; if it lasts, check that agents run, and read the Node's Events and the leader's log"},
	} {
		var names []string
		var cause error
		for _, c := range carriers {
			if c.Reason == fault.Reason {
				names, cause = append(names, cmp.Or(c.Node, c.ServerName)), cmp.Or(cause, c.err)
			}
		}
		if fault.Message = fmt.Sprintf(fault.Message, cell(names)); cause != nil {
			fault.Message += ": " + cause.Error()
		}
		if len(names) > 0 {
			return fault
		}
	}
	return step{Step: "servers", Message: "their servers carry it"}
}

func (e explanation) draw(p *page) {
	p.heading(e.scope)
	table(p, e.Requests, "OBJECT\tASKS FOR\tADMITTED", func(r request) []string {
		if r.Reason != "" {
			return []string{r.object(), r.Value, "no: " + r.Message}
		}
		return []string{r.object(), r.Value, "yes"}
	})
	table(p, e.Servers, "NODE\tSERVER\tSHOULD CARRY\tCARRIES\tPROBLEM", func(c carrier) []string {
		return []string{cmp.Or(c.Node, "-"), cmp.Or(c.ServerName, "-"), cell(c.Wanted), cell(c.Current), cmp.Or(string(c.Reason), "-")}
	})
	table(p, e.Steps, "STEP\tRESULT\tDETAIL", func(s step) []string { return []string{s.Step, cmp.Or(string(s.Reason), "ok"), s.Message} })
	if last := e.last(); last.Reason == "" {
		p.section(e.Host + ": no step is broken.")
	} else {
		p.section(fmt.Sprintf("%s: the first broken step is %q: %s.", e.Host, last.Step, last.Message))
		p.linef("What to do: %s.", last.Remedy)
	}
}
