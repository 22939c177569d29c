package sim

import (
	"fmt"
	"math"
	"testing"
	"text/tabwriter"
	"time"
)

const (
	// notice is the wait between a cordon or a taint and the end of the machine.
	notice = 20 * time.Minute
	// unnoticed is how long the control plane takes to mark a silent node NotReady.
	unnoticed = 40 * time.Second
	// controllerStart is how long a Ready node usually takes to serve.
	controllerStart = time.Minute
)

// An incident is one row of the drill. Its figures are minutes of failed traffic.
type incident struct {
	name, assumes string
	nodes         int
	// unguarded is what the assumptions and the lag add up to with every guard off. A drill that finds another figure measures wrongly.
	// The target is for no settings. One of 0 holds for DNS in batches too.
	unguarded, target float64
	play              func(*drill)
}

var incidents = []incident{
	{"Cordon one of three nodes, wait 20 min, reboot it", "It serves until the reboot, and again 5 min later, when it is uncordoned.", 3, 1.7, 0, func(d *drill) {
		d.edit("n1", func(n *node) { n.leaving = cordoned })
		d.wait(notice)
		d.powerOff("n1")
		d.wait(5*time.Minute - unnoticed - controllerStart)
		d.setReady("n1", true)
		d.start("n1")
		d.wait(controllerStart)
		d.run("n1", true)
		d.edit("n1", func(n *node) { n.leaving = "" })
	}},
	{"The autoscaler taints a node, and deletes it 20 min later", "One of three. It serves until its Node and its server are deleted.", 3, 5, 0, func(d *drill) {
		d.retire("n1", tainted)
	}},
	{"A new node's ingress controller takes 30 min to start", "It joins two others, and is Ready from the start.", 2, 5, 0, func(d *drill) {
		d.join("n2", 30*time.Minute)
	}},
	{"The only ingress node is replaced", "The old one is cordoned as the new one joins, and deleted 20 min later.", 1, 7.5, 0, func(d *drill) {
		d.edit("n0", func(n *node) { n.leaving = cordoned })
		d.join("m0", controllerStart)
		d.wait(notice - controllerStart)
		d.destroy("n0")
	}},
	{"An application is uninstalled, and installed again after 5 min", "It has one of four names, and no node serves it meanwhile.", 3, 5, 0, func(d *drill) {
		d.uninstall("shop")
		d.wait(5 * time.Minute)
		d.install("shop")
	}},
	{"--ingress-class is mistyped for 30 min", "The agents restart with the mistake and with its repair. Every node goes on serving.", 3, 30, 0, func(d *drill) {
		d.roll(func(s *settings) { s.classes = "ngnix" })
		d.wait(30 * time.Minute)
		d.roll(func(s *settings) { s.classes = "nginx" })
	}},
	{"Every node is mislabelled for 30 min, and goes on serving", "All lose the label at once. Their agents and controllers stay.", 3, 30, 0, func(d *drill) {
		for _, labelled := range []bool{false, true} {
			d.eachNode(0, func(name string) { d.edit(name, func(n *node) { n.labelled = labelled }) })
			d.wait(30 * time.Minute)
		}
	}},
	{"The control plane marks every node NotReady, a second apart", "For 10 min. Every node goes on serving.", 3, 10, 0, func(d *drill) {
		for _, ready := range []bool{false, true} {
			d.eachNode(time.Second, func(name string) { d.setReady(name, ready) })
			d.wait(10 * time.Minute)
		}
	}},
	{"A whole node group is replaced, one node at a time", "Three times: a new node joins and serves; an old one is cordoned, and deleted 20 min later.", 3, 11.3, 0, func(d *drill) {
		for i := range 3 {
			d.join(fmt.Sprint("m", i), controllerStart)
			d.retire(fmt.Sprint("n", i), cordoned)
		}
	}},
	{"The controller crashes on one of three nodes, for an hour", "Its ports close at once. A third of the requests fail for up to 10 s until the next check, the 2 min of grace and the lag.", 3, 20, 6.2, func(d *drill) {
		d.run("n1", false)
		d.wait(time.Hour)
		d.run("n1", true)
	}},
	{"One of three nodes dies without notice", "No setting can save this. A third fail for 40 s until it is marked NotReady, the 2 min of grace and the lag.", 3, 5.2, 6.2, func(d *drill) {
		d.powerOff("n1")
	}},
	{"The only ingress node dies, and another joins 5 min later", "Nor this. Requests count from when the new one serves, so the target is the lag.", 1, 14, 15, func(d *drill) {
		d.powerOff("n0")
		d.wait(5*time.Minute - unnoticed)
		d.join("m0", controllerStart)
	}},
	{"A node group with firewall sets is replaced, by the runbook", "Three nodes for three. The old ones have the set by annotation, and are deleted without notice.", 3, 0, 0, replaceNodeGroup},
	{"A site moves to a second cluster and back, by the runbook", "Three nodes each, behind the firewall. A cluster stops serving as soon as withdraw returns.", 3, 0, 0, moveAndReturn},
}

// drill is a cluster with users.
type drill struct {
	*rig
	users *users
	// steps has a line for each step of a runbook.
	steps []string
}

// newDrill sets up a cluster whose nodes serve every site, and has no agent yet.
func newDrill(r *rig, u *users, prefix string, nodes int) *drill {
	d := &drill{rig: r, users: u}
	for _, site := range sites {
		d.install(site)
	}
	for n := range nodes {
		name := fmt.Sprint(prefix, n)
		d.addNode(name)
		d.run(name, true)
	}
	return d
}

func (d *drill) startAgents() {
	d.eachNode(0, d.start)
	d.do(d.fillVacancies)
}

func (d *drill) install(site string) {
	d.do(func() { d.putSource(asker{name: site, class: "nginx", hosts: hostsOf([]string{site})}) })
	d.users.note(func() { d.users.installed[site] = true })
}

func (d *drill) uninstall(site string) {
	d.deleteIngress(site)
	d.users.note(func() { delete(d.users.installed, site) })
}

// run starts or stops a node's ingress controller.
func (d *drill) run(name string, up bool) {
	d.serve(name, up)
	d.users.note(func() { d.users.answering[name] = up })
}

// join adds a node that is Ready, and serves a while later.
func (d *drill) join(name string, untilServing time.Duration) {
	d.boot(name, untilServing)
	d.wait(untilServing)
}

// boot is join without the wait.
func (d *drill) boot(name string, untilServing time.Duration) {
	d.run(name, false)
	d.addNode(name)
	d.edit(name, func(n *node) { n.since = time.Now() })
	d.start(name)
	time.AfterFunc(untilServing, func() { d.run(name, true) })
}

// powerOff returns once the control plane has noticed.
func (d *drill) powerOff(name string) {
	d.kill(name)
	d.run(name, false)
	d.wait(unnoticed)
	d.setReady(name, false)
}

func (d *drill) destroy(name string) {
	d.kill(name)
	d.do(func() { d.deleteNode(name) })
	d.servers[name].Delete()
	d.run(name, false)
}

func (d *drill) retire(name, sign string) {
	d.edit(name, func(n *node) { n.leaving = sign })
	d.wait(notice)
	d.destroy(name)
}

func (d *drill) eachNode(apart time.Duration, f func(name string)) {
	for _, name := range sortedKeys(d.servers) {
		f(name)
		d.wait(apart)
	}
}

// rehearse plays the incident on a settled cluster, and then lets DNS catch up.
func (i incident) rehearse(t *testing.T, configure func(*settings)) (past timeline, steps []string) {
	play(t, func(_ *testing.T, r *rig) {
		configure(&r.settings)
		d := newDrill(r, newUsers(r.cloud), "n", i.nodes)
		d.startAgents()
		d.wait(3 * time.Minute)
		d.users.arrive()
		i.play(d)
		d.wait(2 * dnsLag)
		past, steps = d.users.leave(), d.steps
	})
	return past, steps
}

func noSettings(*settings) {}

func TestDrill(t *testing.T) {
	t.Parallel()
	table := tabwriter.NewWriter(t.Output(), 0, 0, 2, ' ', 0)
	printf := func(format string, args ...any) { _, _ = fmt.Fprintf(table, format, args...) }
	printf("Minutes of failed traffic, with DNS %.0f minutes late.\n", dnsLag.Minutes())
	printf("In batches: no settings, and DNS rebuilt every %.0f minutes, in the phase that costs most.\n\n", dnsLag.Minutes())
	printf("\tEvent\tNo settings\tTarget\tIn batches\tGuards off\n")
	runbooks := make([][]string, len(incidents))
	for n, i := range incidents {
		var past timeline
		past, runbooks[n] = i.rehearse(t, noSettings)
		bare, _ := i.rehearse(t, (*settings).unguarded)
		late, batched, unguarded := past.costLate(), past.costInBatches(), bare.costLate()
		printf("%2d\t%s\t%11.1f\t%6.1f\t%10.1f\t%10.1f\n", n+1, i.name, late, i.target, batched, unguarded)
		if late > i.target {
			t.Errorf("%s: %.3g minutes with no settings, want at most %.1f", i.name, late, i.target)
		}
		if i.target == 0 && batched > 0 {
			t.Errorf("%s: %.3g minutes with DNS in batches, want 0", i.name, batched)
		}
		if math.Abs(unguarded-i.unguarded) > 0.2 {
			t.Errorf("%s: %.2f minutes with every guard off, want about %.1f", i.name, unguarded, i.unguarded)
		}
	}
	printf("\nA node serves %.0f s after it is Ready, unless the event says otherwise, and:\n", controllerStart.Seconds())
	for n, i := range incidents {
		printf("%2d\t%s\n", n+1, i.assumes)
		for _, step := range runbooks[n] {
			printf("\t%s\n", step)
		}
	}
	if err := table.Flush(); err != nil {
		t.Error(err)
	}
}
