package command

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"landb-alias-agent/agent/backoff"
	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/suffix"
)

const (
	withdrawPoll = time.Second
	// settleTime outlasts a confirmation. A write that an agent began before it could
	// see the annotation has by then changed its claim, so the report is not a stale one.
	settleTime = 2 * time.Second
)

// outcome is how a withdrawal ended.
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
	Node    string  `json:"node"`
	Outcome outcome `json:"outcome"`
	Message string  `json:"message"`
}

// withdrawal is one run of the command.
type withdrawal struct {
	session
	o    Options
	node desired.Node
	// claims are everyone's.
	claims []suffix.Claim
	// hosts may still lead to the node's addresses. Both are known only under --resolve.
	hosts, addresses []string
	said             string
}

// Withdraw takes a node's shared names out of DNS, and returns once it can be drained.
func Withdraw(ctx context.Context, o Options) (Code, error) {
	o.Nodes[0] = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(o.Nodes[0])), "node/") // as kubectl prints it
	if o.Timeout <= 0 || o.Policy.DNSLag < 0 {
		return Failed, errors.New("--timeout must be above 0, and --dns-lag at least 0")
	}
	s, err := openCluster(ctx, o)
	if err != nil {
		return Failed, err
	}
	w, r := &withdrawal{session: s, o: o}, withdrawReport{scope: s.scope, Node: o.Nodes[0]}
	if r.Outcome, r.Message, err = w.run(ctx); err != nil {
		return Failed, err
	}
	code := Fine
	if r.Outcome == timedOut || r.Outcome == cameBack {
		code = Differs
	}
	return code, o.print(r, r.draw)
}

func (w *withdrawal) run(ctx context.Context) (outcome, string, error) {
	object, err := w.kube.Core.Nodes().Get(ctx, w.o.Nodes[0], metav1.GetOptions{})
	if err != nil {
		return "", "", err
	}
	if w.node = w.o.Policy.ReadNode(object); !w.o.Undo {
		if err := w.prepare(ctx, object); err != nil {
			return "", "", err
		}
	}
	if err := w.annotate(ctx); err != nil {
		return "", "", err
	}
	switch {
	case w.o.DryRun:
		return onlyPreviews, "Nothing was changed, because of --dry-run.", nil
	case w.o.Undo && w.node.Withdrawal != "":
		return undone, "The annotation is gone, but the names stay away: " + w.node.Withdrawal.Cause() + ".", nil
	case w.o.Undo:
		return undone, "The annotation is gone. DNS follows about 15 minutes after the names return to the server.", nil
	case w.needsNoWait():
		return nothingToDo, "It is no ingress node and carries no shared name, so it can be drained. If it was one just now, check with --resolve.", nil
	}
	progressf("Annotated node %s.", w.node.Name)
	return w.await(ctx)
}

// needsNoWait is false of an excluded node, which lets go at once but stays in DNS as long as any other.
func (w *withdrawal) needsNoWait() bool {
	return !w.node.Ingress && w.node.Exclude == "" && len(suffix.Of(w.node, w.claims)) == 0 && !w.o.Resolve
}

// prepare makes every read that the wait needs, so that a missing right changes nothing.
func (w *withdrawal) prepare(ctx context.Context, object *corev1.Node) (err error) {
	if w.claims, err = w.listClaims(ctx); err != nil {
		return err
	}
	if len(w.claims) == 0 && !w.leader.Exists {
		return fmt.Errorf("no agent has a Lease in the namespace %s: install them, or give their --namespace", w.o.Namespace)
	}
	if !w.o.Resolve {
		return nil
	}
	own := strings.TrimSuffix(w.node.Name, landb.Domain) + landb.Domain
	answers, err := resolve(ctx, w.o.DNSServer, []string{own})
	w.hosts, w.addresses = sharedHosts(w.claims), answers[own]
	for _, address := range object.Status.Addresses {
		if net.ParseIP(address.Address).To4() != nil {
			w.addresses = append(w.addresses, address.Address)
		}
	}
	if err == nil && len(w.addresses) == 0 {
		return fmt.Errorf("neither DNS nor the Node gives an address for %s: leave out --resolve", own)
	}
	return err
}

func (w *withdrawal) listClaims(ctx context.Context) ([]suffix.Claim, error) {
	return suffix.Leases{Client: w.kube.Coordination.Leases(w.o.Namespace)}.List(ctx)
}

func (w *withdrawal) annotate(ctx context.Context) error {
	value, options := `"true"`, metav1.PatchOptions{}
	if w.o.Undo {
		value = "null"
	}
	if w.o.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, desired.WithdrawAnnotation, value)
	object, err := w.kube.Core.Nodes().Patch(ctx, w.node.Name, types.MergePatchType, patch, options)
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; this takes your own right to patch the Node, which the agents lack", err)
	} else if err != nil {
		return err
	}
	w.node = w.o.Policy.ReadNode(object)
	return nil
}

// await waits for the server, and then for DNS. A failed read is waited out, and never counts as done.
func (w *withdrawal) await(ctx context.Context) (outcome, string, error) {
	began := time.Now()
	deadline := began.Add(w.o.Timeout)
	var letGo time.Time
	for pause := settleTime; backoff.Sleep(ctx, pause); pause = withdrawPoll {
		d := w.observe(ctx)
		switch {
		case w.node.Ingress && w.node.Withdrawal != desired.Annotated:
			return cameBack, "Do not drain it: someone has removed the annotation.", nil
		case !letGo.IsZero() && len(d.names) > 0:
			return cameBack, "Do not drain it, since names came back: " + d.obstacle + ".", nil
		case d.obstacle == "" && letGo.IsZero():
			letGo = time.Now()
			deadline = letGo.Add(w.o.Policy.DNSLag + w.o.Timeout)
			progressf("Its server has let go of the shared names.")
		}
		if d.obstacle == "" {
			d.obstacle = w.dnsObstacle(ctx, letGo)
		}
		switch {
		case d.obstacle == "":
			return drainable, "It can be drained.", nil
		case !time.Now().Before(deadline):
			return timedOut, fmt.Sprintf("Do not drain it. After %s, %s.", time.Since(began).Round(time.Second), d.obstacle), nil
		case d.obstacle != w.said && ctx.Err() == nil:
			w.said = d.obstacle
			progressf("Waiting: %s.", d.obstacle)
		}
	}
	return "", "", errors.New("interrupted before the node could be drained; the annotation stays until --undo")
}

func (w *withdrawal) observe(ctx context.Context) departure {
	node, exists, err := w.kube.Cluster.Node(ctx, w.o.Nodes[0])
	if err == nil {
		w.claims, err = w.listClaims(ctx)
	}
	if err != nil {
		return departure{obstacle: err.Error()}
	}
	if w.node.Ready = false; exists { // a deleted Node's claim stays until its server is clear
		w.node = node
	}
	return judgeDeparture(w.node, suffix.Of(w.node, w.claims))
}

// dnsObstacle returns why DNS may still lead to the node, or "". A host that has been seen not to is asked for no more.
func (w *withdrawal) dnsObstacle(ctx context.Context, letGo time.Time) string {
	left := w.o.Policy.DNSLag - time.Since(letGo)
	if !w.o.Resolve && left > 0 {
		return fmt.Sprintf("DNS may give its address for up to %d min more", (left+time.Minute-1)/time.Minute)
	}
	for ; len(w.hosts) > 0; w.hosts = w.hosts[1:] {
		answers, err := resolve(ctx, w.o.DNSServer, w.hosts[:1])
		if err != nil {
			return err.Error()
		}
		if len(answers) == 0 && left > 0 { // this resolver cannot see the name, or it is new and yet to come with the node's address
			return fmt.Sprintf("DNS has no address for %s, which proves nothing until --dns-lag is over", w.hosts[0])
		}
		if slices.ContainsFunc(answers[w.hosts[0]], func(address string) bool { return slices.Contains(w.addresses, address) }) {
			return "DNS still gives its address for " + w.hosts[0]
		}
	}
	return ""
}

func (r withdrawReport) draw(p *page) {
	p.heading(r.scope)
	p.section(fmt.Sprintf("Node %s: %s. %s", r.Node, r.Outcome, r.Message))
	if r.Outcome == drainable || r.Outcome == timedOut || r.Outcome == nothingToDo {
		p.linef("The annotation stays until you run the same command with --undo.")
	}
}
