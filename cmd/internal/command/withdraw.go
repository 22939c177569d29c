package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/preview"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/agent/withdraw"
)

const (
	withdrawPoll = time.Second
	// sourcesPoll is the pause after a reading that took every source of names too.
	sourcesPoll = 5 * time.Second
	// settleTime outlasts a confirmation. A write that an agent began before it could
	// see the annotation has by then changed its claim, so the report is not a stale one.
	settleTime = 2 * claim.ConfirmedFor
)

// outcome is how a withdrawal ended: one of these, or a withdraw.RefusalReason.
type outcome string

const (
	drainable    outcome = "Withdrawn"
	timedOut     outcome = "TimedOut"
	cameBack     outcome = "CameBack"
	undone       outcome = "Undone"
	nothingToDo  outcome = "NotIngressNode"
	onlyPreviews outcome = "DryRun"
)

type withdrawReport struct {
	scope
	// Node has the nodes with commas between.
	Node     string              `json:"node"`
	Nodes    []string            `json:"nodes"`
	Outcome  outcome             `json:"outcome"`
	Message  string              `json:"message"`
	Stranded []withdraw.Stranded `json:"stranded,omitempty"`
}

// withdrawal is one run of the command.
type withdrawal struct {
	session
	withdraw.Withdrawal
	o        Options
	progress withdraw.Progress
	// dns is nil without --resolve.
	dns *dnsWait
}

// Withdraw takes nodes' shared names out of DNS, and returns once their machines can be stopped.
func Withdraw(ctx context.Context, o Options) (Code, error) {
	if o.Timeout <= 0 {
		return Failed, errors.New("--timeout must be above 0")
	}
	s, err := openCluster(ctx, o)
	if err != nil {
		return Failed, err
	}
	w := &withdrawal{session: s, o: o}
	ended, message, err := w.run(ctx)
	if err != nil {
		return Failed, err
	}
	r := withdrawReport{w.scope, strings.Join(w.Nodes, ","), w.Nodes, ended, message, w.progress.Stranded}
	if slices.Contains([]outcome{drainable, nothingToDo, undone, onlyPreviews}, ended) {
		return Fine, o.print(r, r.draw)
	}
	return Differs, o.print(r, r.draw)
}

func (w *withdrawal) run(ctx context.Context) (outcome, string, error) {
	f, err := w.choose(ctx)
	if err == nil && w.o.Resolve && !w.o.Undo {
		w.dns, err = newDNSWait(ctx, w.o, f, w.Nodes)
	}
	if err != nil {
		return "", "", err
	}
	if refusal, err := w.check(ctx, f); err != nil || refusal.Reason != "" {
		return outcome(refusal.Reason), "Nothing was changed: " + refusal.Message + ". Mend that, or go on with --force.", err
	}
	values := map[string]*string{}
	for _, name := range w.Nodes {
		switch node, _ := f.Node(name); {
		case w.o.Undo:
			values[name] = nil
		case w.All, node.WithdrawAlways: // "true" would take back what has been handed over
			values[name] = new(desired.Always)
		default:
			values[name] = new("true")
		}
	}
	nodes, err := w.annotate(ctx, w.o, source.WithdrawAnnotation, values)
	switch away := slices.IndexFunc(nodes, func(n desired.Node) bool { return len(n.Withdrawals) > 0 }); {
	case err != nil:
		return "", "", err
	case w.o.DryRun:
		return onlyPreviews, "Nothing was changed, because of --dry-run.", nil
	case w.o.Undo && away >= 0:
		return undone, fmt.Sprintf("The annotation is gone, but the names stay away from %s: %s.", nodes[away].Name, nodes[away].Withdrawals[0].Cause), nil
	case w.o.Undo:
		return undone, "The annotation is gone. DNS follows about 15 minutes after the names return.", nil
	}
	progressf("Annotated %s.", strings.Join(w.Nodes, ", "))
	ended, message, err := w.await(ctx)
	if ended == drainable && w.All { // the other side may have let go meanwhile, or have been in DNS only by its lag
		if refusal, err := w.check(ctx, f); err != nil || refusal.Reason != "" {
			return outcome(refusal.Reason), "The names have gone, but now " + refusal.Message + ". Take them back with --all --undo.", err
		}
	}
	return ended, message, err
}

// choose finds the nodes, and returns a first reading that has them.
func (w *withdrawal) choose(ctx context.Context) (f withdraw.Facts, err error) {
	switch {
	case w.o.All:
		if f, err = w.read(ctx, true); err == nil {
			w.Withdrawal = withdraw.Everything(f)
		}
	case len(w.o.Nodes) > 0:
		f.Nodes, err = w.namedNodes(ctx, w.o.Nodes)
		for _, node := range f.Nodes {
			w.Nodes = append(w.Nodes, node.Name)
		}
	default:
		selected, err := w.kube.Core.Nodes().List(ctx, metav1.ListOptions{LabelSelector: strings.TrimSpace(w.o.Selector)})
		if err != nil {
			return f, fmt.Errorf("-l %q: %w", w.o.Selector, err)
		}
		for _, node := range selected.Items {
			w.Nodes = append(w.Nodes, node.Name)
		}
	}
	switch {
	case err != nil:
	case len(w.Nodes) == 0 && w.All:
		err = errors.New("the cluster has no ingress node")
	case len(w.Nodes) == 0:
		err = fmt.Errorf("no Node matches %q", w.o.Selector)
	case !w.All && !w.o.Undo:
		f, err = w.read(ctx, false)
	}
	return f, err
}

// read takes the sources, or else only what withdraw.Facts needs, which costs few rights and requests.
func (w *withdrawal) read(ctx context.Context, sources bool) (f withdraw.Facts, err error) {
	if f.APINow, err = w.apiTime(ctx); err != nil {
		return f, err
	}
	f.Policy, f.SourcesUnknown = w.o.Policy, true
	if f.Leases, err = w.agentsLeases(ctx, w.o); err == nil && sources {
		f.Snapshot, err = w.kube.Cluster.Read(ctx)
	}
	if f.Now = time.Now(); err != nil || sources {
		return f, err
	}
	for _, name := range sets.List(sets.KeySet(claim.Claiming(f.Leases)).Insert(w.Nodes...)) {
		node, exists, err := w.kube.Cluster.Node(ctx, name)
		if err != nil {
			return f, err
		} else if exists {
			f.Nodes = append(f.Nodes, node)
		}
	}
	return f, nil
}

func (w *withdrawal) check(ctx context.Context, f withdraw.Facts) (refusal withdraw.Refusal, err error) {
	if w.o.Force || w.o.Undo {
		return refusal, nil
	}
	var elsewhere withdraw.Elsewhere
	if w.All {
		elsewhere, err = w.lookElsewhere(ctx, f)
	}
	return w.Check(f, elsewhere), err
}

// lookElsewhere asks Nova, and under --resolve DNS, which is then enough.
func (w *withdrawal) lookElsewhere(ctx context.Context, f withdraw.Facts) (e withdraw.Elsewhere, err error) {
	project, err := w.addProject(ctx, w.o, facts{Inputs: preview.Inputs{Snapshot: f.Snapshot, Policy: f.Policy, Now: f.Now}})
	switch {
	case err == nil:
		e.Servers = preview.New(project.Inputs).Outside()
	case w.dns == nil:
		return e, fmt.Errorf("%w\n--all looks for the names on the project's other servers; to ask DNS instead, give --resolve", err)
	default:
		progressf("Going by DNS alone, which shows no sets: %v", err)
	}
	if w.dns == nil {
		return e, nil
	}
	e.InDNS, err = w.dns.servedOutside(ctx, f)
	return e, err
}

// await waits for the servers, and then for DNS. A failed read is waited out, and never counts as done.
func (w *withdrawal) await(ctx context.Context) (outcome, string, error) {
	began, said, letGo, doNot := time.Now(), "", false, "Do not drain "+plural(w.Nodes, "it", "them")
	deadline, pause := began.Add(w.o.Timeout), settleTime
	for backoff.Sleep(ctx, pause) {
		pause = w.observe(ctx)
		obstacle, ending := w.progress.Obstacle, false
		if w.progress.CameBack {
			return cameBack, doNot + ": " + obstacle + ".", nil
		}
		if obstacle == "" {
			if !letGo {
				letGo, deadline = true, time.Now().Add(w.o.Policy.DNSLag+w.o.Timeout)
				progressf("The servers have let go of the shared names.")
			}
			obstacle, ending = w.dns.obstacle(ctx, w.progress)
		}
		switch {
		case obstacle == "" && w.progress.Until.IsZero() && w.dns == nil:
			return nothingToDo, plural(w.Nodes, "It is no ingress node and carries no shared name, so it", "None is an ingress node or carries a shared name, so they") + " can be drained.", nil
		case obstacle == "":
			return drainable, plural(w.Nodes, "It", "They") + " can be drained.", nil
		case !ending && !time.Now().Before(deadline):
			return timedOut, fmt.Sprintf("%s. After %s, %s.", doNot, time.Since(began).Round(time.Second), obstacle), nil
		case obstacle != said && ctx.Err() == nil:
			said = obstacle
			progressf("Waiting: %s.", obstacle)
		}
	}
	return "", "", errors.New("interrupted before the nodes could be drained; the annotations stay until --undo")
}

// observe returns the pause until the next reading. The right to read the sources is optional.
func (w *withdrawal) observe(ctx context.Context) time.Duration {
	pause := withdrawPoll
	f, err := w.read(ctx, false)
	if _, p := w.Observe(f); err == nil && (p.Kept || p.CameBack) {
		if full, failure := w.read(ctx, true); !apierrors.IsForbidden(failure) {
			f, err, pause = full, failure, min(sourcesPoll, w.o.Timeout)
		}
	}
	if err != nil {
		w.progress = withdraw.Progress{Obstacle: err.Error()}
	} else {
		w.Withdrawal, w.progress = w.Observe(f)
	}
	return pause
}

func (r withdrawReport) draw(p *page) {
	p.heading(r.scope)
	table(p, r.Stranded, "WILL POINT AT A STOPPED MACHINE\tNODE\tWHY", func(s withdraw.Stranded) []string { return []string{s.Name.Host(), s.Node, s.Cause} })
	p.section(fmt.Sprintf("%s %s: %s. %s", plural(r.Nodes, "Node", "Nodes"), r.Node, r.Outcome, r.Message))
	if r.Outcome == drainable || r.Outcome == timedOut || r.Outcome == nothingToDo {
		p.linef("The annotation stays until you run the same command with --undo.")
	}
}

func plural(nodes []string, one, several string) string {
	if len(nodes) == 1 {
		return one
	}
	return several
}
