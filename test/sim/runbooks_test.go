package sim

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"landb-alias-agent/agent/claim"
	"landb-alias-agent/agent/nova"
	"landb-alias-agent/agent/preview"
	"landb-alias-agent/agent/status"
	"landb-alias-agent/agent/withdraw"
)

// The runbooks wait only as an operator would: for the commands, by the code that those judge with.

const (
	openingSet = "WEB FRONT"
	// commandTimeout is the default of withdraw's --timeout, and as long as the operator asks status.
	commandTimeout = 5 * time.Minute
)

var oldGroup, newGroup = []string{"n0", "n1", "n2"}, []string{"m0", "m1", "m2"}

func replaceNodeGroup(d *drill) {
	d.openFirewallByAnnotation()
	d.step("set --ingress-node-sets", func() { d.rollInTurn(func(s *settings) { s.ingressSets = openingSet }) })
	d.step("add the new group", d.addNewGroup)
	d.step("status NEW..., until it exits 0", func() { d.awaitStatus(newGroup...) })
	d.step("withdraw -l OLD", func() { d.withdraw(withdraw.Withdrawal{Nodes: oldGroup}) })
	d.step("delete the old group", func() { d.destroyAll(oldGroup) })
}

func moveAndReturn(first *drill) {
	first.roll(func(s *settings) { s.ingressSets = openingSet })
	first.awaitStatus()
	first.users.arriveFromOutside(openingSet)

	var second *drill
	first.step("build the second cluster, until it serves the same Ingresses", func() { second = newDrill(first.secondCluster(), first.users, "m", len(newGroup)) })
	first.step("second: plan, and install with its --suffix-offset and the same --ingress-node-sets", func() {
		offset := second.offeredOffset()
		second.do(func() {
			second.settings = first.settings
			second.settings.uid, second.settings.offset = secondUID, offset
		})
		second.startAgents()
	})
	first.step("second: status, until it exits 0", func() { second.awaitStatus() })
	first.step("first: withdraw --all", func() { first.withdraw(withdraw.Everything(first.facts())) })
	first.step("the first stops serving, and serves again", func() {
		first.eachNode(0, func(name string) { first.run(name, false) })
		first.wait(30 * time.Minute)
		first.eachNode(0, func(name string) { first.run(name, true) })
	})
	first.step("first: withdraw --all --undo", func() { first.annotate(withdraw.Everything(first.facts()).Nodes, "") })
	first.step("first: status, until it exits 0", func() { first.awaitStatus() })
	first.step("second: withdraw --all", func() { second.withdraw(withdraw.Everything(second.facts())) })
	first.step("delete the second cluster", func() { second.destroyAll(newGroup) })
}

func TestANodeGroupIsReplacedWithoutItsSet(t *testing.T) {
	t.Parallel()
	past, _ := incident{nodes: 3, play: func(d *drill) {
		d.openFirewallByAnnotation()
		d.addNewGroup()
		d.awaitStatus(newGroup...)
		if refusal := d.check(withdraw.Withdrawal{Nodes: oldGroup}); refusal.Reason != withdraw.SetMissing {
			d.t.Errorf("withdraw says %+v, want it to miss the set", refusal)
		}
	}}.rehearse(t, noSettings)
	// The new nodes are half of those in DNS for the second of the two lags that follow.
	if cost := past.costLate(); cost < 7.4 || cost > 7.6 {
		t.Errorf("the closed firewall costs %.2f minutes, want 7.5", cost)
	}
}

func TestWithdrawWaitsOutTheRestOfTheLag(t *testing.T) {
	cordon := func(r *rig) { r.cordon("n1", true) }
	unlabel := func(r *rig) { r.edit("n1", func(n *node) { n.labelled = false }) }
	exclude := func(r *rig) { r.edit("n1", func(n *node) { n.excluded = true }) }
	ready := func(is bool) func(*rig) { return func(r *rig) { r.setReady("n1", is) } }
	kill, die, restart := func(r *rig) { r.kill("n1") }, func(r *rig) { r.die("n1") }, func(r *rig) { r.restart("n1") }
	for name, c := range map[string]struct {
		// The first steps make the server let go, and the others follow a minute later.
		first, then []func(*rig)
		// undated is set if the leader dates that late, or no report does any more, so that the wait may be longer.
		undated bool
	}{
		"cordoned":                         {first: steps(cordon)},
		"cordoned, then a restart":         {first: steps(cordon), then: steps(restart)},
		"cordoned, with no agent":          {first: steps(kill, cordon), undated: true},
		"unlabelled":                       {first: steps(unlabel)},
		"unlabelled, then a restart":       {first: steps(unlabel), then: steps(restart)},
		"unlabelled, with no agent":        {first: steps(kill, unlabel)},
		"unlabelled, with no guard":        {first: steps(func(r *rig) { r.roll((*settings).unguarded); r.wait(time.Minute) }, unlabel)},
		"unlabelled, then NotReady":        {first: steps(unlabel), then: steps(die), undated: true},
		"excluded":                         {first: steps(exclude)},
		"excluded, with no agent":          {first: steps(kill, exclude)},
		"excluded while NotReady":          {first: steps(die, exclude), undated: true},
		"cleared for being NotReady":       {first: steps(die), undated: true},
		"NotReady, and then unlabelled":    {first: steps(die), then: steps(unlabel), undated: true},
		"unlabelled while down, and back":  {first: steps(die), then: steps(unlabel, ready(true), restart), undated: true},
		"cleared by its agent, unlabelled": {first: steps(ready(false)), then: steps(unlabel), undated: true},
	} {
		for _, ago := range []time.Duration{5 * time.Minute, 20 * time.Minute} {
			t.Run(fmt.Sprint(name, " ", ago, " ago"), func(t *testing.T) {
				story(t, func(t *testing.T, r *rig) {
					servers := r.cluster(2, "a")
					for _, step := range c.first {
						step(r)
					}
					r.within(commandTimeout, r.resolves("a", servers[0]))
					r.wait(time.Minute)
					for _, step := range c.then {
						step(r)
					}
					r.wait(ago - time.Minute)
					began, rest := time.Now(), max(dnsLag-ago, 0)
					r.withdraw(withdraw.Withdrawal{Nodes: []string{"n1"}})
					if took := time.Since(began); took < rest-time.Second || !c.undated && took > rest+time.Minute {
						t.Errorf("it took %s, with %s of the lag left", took, rest)
					}
				})
			})
		}
	}
}

func steps(all ...func(*rig)) []func(*rig) { return all }

func (d *drill) step(what string, do func()) {
	began := time.Now()
	do()
	d.steps = append(d.steps, fmt.Sprintf("%7s  %s", time.Since(began).Round(time.Second), what))
}

func (d *drill) openFirewallByAnnotation() {
	d.eachNode(0, func(name string) { d.edit(name, func(n *node) { n.sets = openingSet }) })
	d.awaitStatus()
	d.users.arriveFromOutside(openingSet)
}

func (d *drill) addNewGroup() {
	for _, name := range newGroup {
		d.boot(name, controllerStart)
	}
}

func (d *drill) destroyAll(names []string) {
	for _, name := range names {
		d.destroy(name)
	}
}

func (r *rig) facts() (f withdraw.Facts) {
	r.do(func() {
		f = withdraw.Facts{Snapshot: r.snapshot(), Policy: r.settings.policy(), Now: time.Now(), APINow: time.Now().Truncate(time.Second)}
	})
	return f
}

// plan is what the command of that name shows.
func (r *rig) plan() *preview.Preview {
	f, project := r.facts(), preview.Project{IDs: r.settings.ids(), SharedID: r.settings.clusterID != "", Quota: 128}
	for _, s := range r.cloud.Servers() {
		project.Servers = append(project.Servers, nova.Server{ID: nova.ServerID(s.ID), Name: s.Name, Metadata: s.Metadata()})
	}
	return preview.New(preview.Inputs{Snapshot: f.Snapshot, Policy: f.Policy, Now: f.Now, Project: project})
}

func (r *rig) offeredOffset() int {
	for _, holder := range r.plan().Holders() {
		if offer := regexp.MustCompile(`--suffix-offset=(\d+)`).FindStringSubmatch(holder.Remedy); offer != nil {
			return must(strconv.Atoi(offer[1]))
		}
	}
	r.t.Fatal("plan offers no offset")
	return 0
}

// status returns why the command of that name would not exit 0, for the nodes or else for the cluster.
func (r *rig) status(nodes ...string) (err error) {
	f := r.facts()
	c := status.New(f.Snapshot, f.Policy, f.Now)
	for _, name := range nodes {
		if n, exists := c.Node(name); !exists || len(n.Problems) > 0 {
			return fmt.Errorf("status %s: %q", name, n.Problems)
		}
	}
	if len(nodes) == 0 && !c.Healthy() {
		return fmt.Errorf("status: %+v, %+v", c.Names(), c.Nodes())
	}
	r.do(func() {
		if len(nodes) == 0 && r.leading() == nil {
			err = errors.New("status: nobody leads")
		}
	})
	return err
}

func (r *rig) awaitStatus(nodes ...string) {
	r.t.Helper()
	r.within(commandTimeout, func() error { return r.status(nodes...) })
}

// annotate sets the withdraw annotation, or removes it if the sign is empty.
func (r *rig) annotate(nodes []string, sign string) {
	for _, name := range nodes {
		r.edit(name, func(n *node) { n.leaving = sign })
	}
}

func (r *rig) check(w withdraw.Withdrawal) withdraw.Refusal {
	return w.Check(r.facts(), withdraw.Elsewhere{Servers: r.plan().Outside()})
}

// withdraw returns when the command of that name would exit 0, and fails the test if it would not.
func (r *rig) withdraw(w withdraw.Withdrawal) {
	r.t.Helper()
	if refusal := r.check(w); refusal.Reason != "" {
		r.t.Fatalf("withdraw refuses: %s", refusal.Message)
	}
	if w.All {
		r.annotate(w.Nodes, always)
	} else {
		r.annotate(w.Nodes, annotated)
	}
	deadline := time.Now().Add(commandTimeout)
	for r.wait(2 * claim.ConfirmedFor); ; r.wait(time.Second) {
		var progress withdraw.Progress
		switch w, progress = w.Observe(r.facts()); {
		case progress.CameBack, progress.Obstacle != "" && time.Now().After(deadline):
			r.t.Fatalf("withdraw gives up: %s", progress.Obstacle)
		case progress.Obstacle == "" && !time.Now().Before(progress.Until):
			return
		}
	}
}
