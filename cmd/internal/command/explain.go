package command

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/suffix"
	"landb-alias-agent/cmd/internal/publication"
)

type explanation struct {
	scope
	publication.Explanation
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
	if noNova != nil && (ctx.Err() != nil || !slices.ContainsFunc(f.Claims, func(c suffix.Claim) bool { return c.Report.Inventory != nil })) {
		return Failed, noNova
	}
	e := f.explain(host)
	if noNova != nil {
		e.FromReports = noNova.Error()
	}
	if e.Last().Reason == "" && o.Resolve {
		answers, err := resolve(ctx, o.DNSServer, append(e.serverHosts(), host))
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
	if entry := landb.ParseEntry(host); entry.Suffix != landb.NoSuffix { // as plan prints it
		return entry.Name.Host()
	}
	if host != "" && !strings.Contains(host, ".") {
		host += landb.Domain
	}
	return host
}

func (f facts) explain(host string) explanation {
	forecast := f.Forecast()
	e := explanation{scope: f.scope, Explanation: forecast.Explain(host)}
	e.Approvals = f.approvals(forecast, func(node string) bool {
		return slices.ContainsFunc(e.Servers, func(p publication.Placement) bool { return p.Node == node && isHold(p.State) })
	})
	return e
}

func (e explanation) draw(p *page) {
	p.heading(e.scope)
	if e.FromReports != "" {
		p.linef("Answering from the agents' reports, since Nova cannot be read: %s", strings.ReplaceAll(e.FromReports, "\n", "; "))
	}
	table(p, e.Requests, "OBJECT\tASKS FOR\tADMITTED", func(r publication.Request) []string {
		if r.Reason != "" {
			return []string{r.Object(), r.Value, "no: " + r.Message}
		}
		return []string{r.Object(), r.Value, "yes"}
	})
	table(p, e.Servers, "NODE\tSERVER\tSHOULD CARRY\tCARRIES\tPROBLEM", func(c publication.Placement) []string {
		return []string{cmp.Or(c.Node, "-"), cmp.Or(c.ServerName, "-"), cell(c.Wanted), cell(c.Current), cmp.Or(string(c.Reason), "-")}
	})
	ruled := slices.DeleteFunc(slices.Clone(e.Servers), func(c publication.Placement) bool { return c.State == "" })
	table(p, ruled, "ON\tSTATE\tWHY", func(c publication.Placement) []string {
		return []string{cmp.Or(c.Node, c.ServerName), string(c.State), c.Message}
	})
	table(p, e.Steps, "STEP\tRESULT\tDETAIL", func(s publication.Step) []string {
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
