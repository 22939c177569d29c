package command

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/preview"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/status"
	"landb-alias-agent/leader/dns"
)

type explanation struct {
	scope
	status.Explanation
	Approvals []approval `json:"approvals,omitempty"`
	// FromReports says why Nova was not read, if it was not.
	FromReports string `json:"fromReports,omitempty"`
}

// Explain follows one name.
func Explain(ctx context.Context, o Options) (Code, error) {
	host := readHost(o.Host)
	if host == "" {
		return Failed, fmt.Errorf("%q is not a name, a host or a URL", o.Host)
	}
	s, err := openCluster(ctx, o)
	if err != nil {
		return Failed, err
	}
	f, err := s.readCluster(ctx, o)
	if err != nil {
		return Failed, err
	}
	f, noNova := s.addProject(ctx, o, f)
	var e explanation
	switch {
	case noNova == nil:
		e = f.explain(host, preview.New(f.Inputs))
	case ctx.Err() != nil, len(claim.Reports(f.Nodes, f.Leases)) == 0:
		return Failed, noNova
	default:
		e = f.explain(host, nil)
		e.FromReports = noNova.Error()
	}
	if e.Last().Reason == "" && o.Resolve {
		answers, err := resolve(ctx, dns.Server(o.DNSServer), append(e.serverHosts(), host))
		if err != nil {
			return Failed, err
		}
		e.Steps = append(e.Steps, dnsStep(host, e.serverHosts(), answers))
	}
	if err := o.print(e, e.draw); err != nil || e.Last().Reason != "" {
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
	if entry := landb.ParseEntry(host); entry.Suffix != landb.NoSuffix && !strings.HasSuffix(host, landb.Domain) { // as plan prints it
		return entry.Name.Host()
	}
	if host != "" && !strings.Contains(host, ".") {
		host += landb.Domain
	}
	return host
}

// explain goes by the reports, unless it is given what Nova says.
func (f facts) explain(host string, p *preview.Preview) explanation {
	var readings []preview.Server
	var holders []preview.Holder
	if p != nil {
		readings, holders = p.Servers, p.Holders()
	}
	view := status.New(f.Snapshot, f.Policy, f.Now, readings...)
	e := explanation{scope: f.scope, Explanation: view.Explain(host)}
	for _, node := range view.Nodes() {
		e.Approvals = append(e.Approvals, f.approvals(node.Node, slices.DeleteFunc(node.Holds, func(h placement.Held) bool {
			return !slices.ContainsFunc(h.Names, func(name landb.Name) bool { return name.Host() == host })
		}))...)
	}
	for _, h := range holders {
		if h.Name.Host() == host {
			e.addHolder(h)
		}
	}
	return e
}

// addHolder shows a server that shares the name or stands in its way. The first that does so has the remedy.
func (e *explanation) addHolder(h preview.Holder) {
	i := slices.IndexFunc(e.Servers, func(p status.Placement) bool { return p.ServerID == h.ServerID })
	if i < 0 {
		i, e.Servers = len(e.Servers), append(e.Servers, status.Placement{ServerID: h.ServerID, ServerName: h.ServerName, Wanted: []string{}, Current: []string{h.Entry}})
	}
	if len(h.Blocks) == 0 {
		return
	}
	first := !slices.ContainsFunc(e.Servers, func(p status.Placement) bool { return p.State.Is(reason.Collides) })
	e.Servers[i].State, e.Servers[i].Message = status.StateOf(reason.Collides), fmt.Sprintf("it keeps %s from taking the name; %s", cell(h.Blocks), h.Remedy)
	if last := &e.Steps[len(e.Steps)-1]; first && (last.Reason.Is(reason.Refused) || last.Reason.Is(reason.Pending)) {
		last.Message, last.Remedy = fmt.Sprintf("%s; it collides with %s on %s", last.Message, h.Entry, h.ServerName), h.Remedy
	}
}

func (e explanation) draw(p *page) {
	p.heading(e.scope)
	if e.FromReports != "" {
		p.linef("Answering from the agents' reports, since Nova cannot be read: %s", strings.ReplaceAll(e.FromReports, "\n", "; "))
	}
	table(p, e.Requests, "OBJECT\tASKS FOR\tADMITTED", func(r status.Request) []string {
		if r.Reason != "" {
			return []string{r.Object(), r.Value, "no: " + r.Message}
		}
		return []string{r.Object(), r.Value, "yes"}
	})
	table(p, e.Servers, "NODE\tSERVER\tSHOULD CARRY\tCARRIES\tPROBLEM", func(c status.Placement) []string {
		return []string{cmp.Or(c.Node, "-"), cmp.Or(c.ServerName, "-"), cell(c.Wanted), cell(c.Current), cmp.Or(string(c.Reason), c.NotServing, "-")}
	})
	ruled := slices.DeleteFunc(slices.Clone(e.Servers), func(c status.Placement) bool { return c.State == "" })
	table(p, ruled, "ON\tSTATE\tWHY", func(c status.Placement) []string {
		return []string{cmp.Or(c.Node, c.ServerName), string(c.State), c.Message}
	})
	table(p, e.Steps, "STEP\tRESULT\tDETAIL", func(s status.Step) []string {
		return []string{s.Step, cmp.Or(string(s.Reason), "ok"), s.Message}
	})
	drawApprovals(p, e.Approvals)
	if last := e.Last(); last.Reason == "" {
		p.section(e.Host + ": no step is broken.")
	} else {
		p.section(fmt.Sprintf("%s: the first broken step is %q: %s.", e.Host, last.Step, last.Message))
		p.linef("What to do: %s.", last.Remedy)
	}
}
