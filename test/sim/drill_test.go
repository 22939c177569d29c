package sim

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"landb-alias-agent/test/internal/standin"
)

const (
	dnsLag = 15 * time.Minute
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
	// unguarded is what the assumptions and the lag add up to with the default settings. A drill that finds another figure measures wrongly.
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
		d.deleteIngress("shop")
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
	{"The control plane marks every node NotReady, a second apart", "For 10 min, and their endpoints too. Every node goes on serving.", 3, 10, 0, func(d *drill) {
		for _, ready := range []bool{false, true} {
			d.eachNode(time.Second, func(name string) { d.setReady(name, ready); d.serve(name, ready) })
			d.wait(10 * time.Minute)
		}
	}},
	{"A whole node group is replaced, one node at a time", "Three times: a new node joins and serves; an old one is cordoned, and deleted 20 min later.", 3, 11.3, 0, func(d *drill) {
		for i := range 3 {
			d.join(fmt.Sprint("m", i), controllerStart)
			d.retire(fmt.Sprint("n", i), cordoned)
		}
	}},
	{"The controller crashes on one of three nodes, for an hour", "Its endpoint goes at once. The target is the 2 min of grace and the lag.", 3, 20, 5.7, func(d *drill) {
		d.run("n1", false)
		d.wait(time.Hour)
		d.run("n1", true)
	}},
	{"One of three nodes dies without notice", "No setting can save this. The target is 40 s to be marked NotReady, the 2 min of grace and the lag.", 3, 5.2, 5.9, func(d *drill) {
		d.powerOff("n1")
	}},
	{"The only ingress node dies, and another joins 5 min later", "Nor this. Requests count from when the new one serves, so the target is the lag.", 1, 14, 15, func(d *drill) {
		d.powerOff("n0")
		d.wait(5*time.Minute - unnoticed)
		d.join("m0", controllerStart)
	}},
}

// drill is a rig with users: a DNS that follows LANDB late, and a client that asks for each name every second.
type drill struct {
	*rig
	// answering has the nodes whose ingress controller answers, whatever Kubernetes thinks.
	answering map[string]bool
	// failed is, for each name, how many requests have failed.
	failed map[string]float64
}

var sites = []string{"docs", "login", "shop", "wiki"}

func (d *drill) install(site string) {
	d.do(func() { d.putSource(asker{name: site, class: "nginx", hosts: hostsOf([]string{site})}) })
}

// run starts or stops a node's ingress controller.
func (d *drill) run(name string, up bool) {
	d.do(func() { d.answering[name] = up })
	d.serve(name, up)
}

func (d *drill) join(name string, untilServing time.Duration) {
	d.addNode(name)
	d.edit(name, func(n *node) { n.since = time.Now() })
	d.start(name)
	d.wait(untilServing)
	d.run(name, true)
}

// powerOff returns once the control plane has noticed.
func (d *drill) powerOff(name string) {
	d.kill(name)
	d.do(func() { d.answering[name] = false })
	d.wait(unnoticed)
	d.setReady(name, false)
	d.serve(name, false)
}

func (d *drill) destroy(name string) {
	d.kill(name)
	d.run(name, false)
	d.do(func() { d.deleteNode(name) })
	d.servers[name].Delete()
}

func (d *drill) retire(name, reason string) {
	d.edit(name, func(n *node) { n.leaving = reason })
	d.wait(notice)
	d.destroy(name)
}

func (d *drill) eachNode(apart time.Duration, f func(name string)) {
	for _, name := range sortedKeys(d.servers) {
		f(name)
		d.wait(apart)
	}
}

// browse asks for each name every second, until the world ends. A request takes any of the
// addresses that DNS gives, so it counts as failed by the share of them that do not serve.
func (d *drill) browse() {
	// past has LANDB's content at each second that DNS has yet to show.
	var past []map[string][]*standin.Server
	for ; d.ctx.Err() == nil; time.Sleep(time.Second) {
		landb := map[string][]*standin.Server{}
		for _, site := range sites {
			landb[site] = d.cloud.Resolve(site)
		}
		if past = append(past, landb); len(past) > int(dnsLag/time.Second)+1 {
			past = past[1:]
		}
		d.do(func() {
			for site, addresses := range past[0] {
				d.failed[site] += d.failure(site, addresses)
			}
		})
	}
}

func (d *drill) failure(site string, addresses []*standin.Server) float64 {
	if _, installed := d.now().sources[site]; !installed || !slices.Contains(slices.Collect(maps.Values(d.answering)), true) {
		return 0 // no answer could serve
	}
	if len(addresses) == 0 {
		return 1
	}
	dead := slices.DeleteFunc(slices.Clone(addresses), func(s *standin.Server) bool { return d.answering[s.Name] })
	return float64(len(dead)) / float64(len(addresses))
}

// fillVacancies elects a leader within the Lease's 15 s of the last one's end.
func (d *drill) fillVacancies() {
	for _, name := range sortedKeys(d.processes) {
		if p := d.processes[name]; d.leading() == nil && p.mayLead() {
			p.lead()
		}
	}
	d.after(15*time.Second, d.fillVacancies)
}

// cost returns the minutes of failed traffic of the name that an incident hits hardest.
func (i incident) cost(t *testing.T, guarded bool) (minutes float64) {
	play(t, func(_ *testing.T, r *rig) {
		d := &drill{rig: r, answering: map[string]bool{}, failed: map[string]float64{}}
		if r.settings.classes = "nginx"; guarded {
			r.settings = defaults()
			r.settings.ingressService = controller
		}
		for _, site := range sites {
			d.install(site)
		}
		for n := range i.nodes {
			d.join(fmt.Sprint("n", n), 0)
		}
		r.do(d.fillVacancies)
		r.wait(time.Minute)
		r.running.Go(d.browse)
		r.wait(time.Minute + time.Second/2) // so that nothing happens at the very moment of a request
		i.play(d)
		r.wait(2 * dnsLag)
		r.do(func() { minutes = slices.Max(slices.Collect(maps.Values(d.failed))) / 60 })
	})
	return minutes
}

func TestDrill(t *testing.T) {
	t.Parallel()
	table := tabwriter.NewWriter(t.Output(), 0, 0, 2, ' ', 0)
	printf := func(format string, args ...any) { _, _ = fmt.Fprintf(table, format, args...) }
	printf("Minutes of failed traffic, with DNS %.0f minutes late. Guarded includes --ingress-service.\n\n", dnsLag.Minutes())
	printf("\tEvent\tDefault\tGuarded\tTarget\n")
	for n, i := range incidents {
		unguarded, guarded := i.cost(t, false), i.cost(t, true)
		printf("%2d\t%s\t%7.1f\t%7.1f\t%6.1f\n", n+1, i.name, unguarded, guarded, i.target)
		if guarded > i.target {
			t.Errorf("%s: %.2f minutes with the guarded settings, want at most %.1f", i.name, guarded, i.target)
		}
		if math.Abs(unguarded-i.unguarded) > 0.2 {
			t.Errorf("%s: %.2f minutes with the default settings, want about %.1f", i.name, unguarded, i.unguarded)
		}
	}
	printf("\nA node serves %.0f s after it is Ready, unless the event says otherwise, and:\n", controllerStart.Seconds())
	for n, i := range incidents {
		printf("%2d\t%s\n", n+1, i.assumes)
	}
	if err := table.Flush(); err != nil {
		t.Error(err)
	}
}
