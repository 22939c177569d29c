package sim

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"landb-alias-agent/agent/landb"
)

// ownPrefix begins the names that only one Node's settings give.
const ownPrefix = "own-"

var (
	// nodeNames has one that sorts differently as bytes and as a number.
	nodeNames = []string{"n1", "n10", "n2", "n3", "n4", "n5"}
	// padding makes names so long that three fill a key.
	padding = strings.Repeat("x", 54)
)

// redraws has a way to draw each setting anew.
var redraws = []func(dice, *settings){
	func(d dice, s *settings) { s.classes = pick(d, "int", "int,ext", "") },
	func(_ dice, s *settings) { s.classless = !s.classless },
	func(_ dice, s *settings) { s.gateway = !s.gateway },
	func(d dice, s *settings) {
		s.template = pick(d, hostPrefix+"{nodeId}.cern.ch", hostPrefix+"{nodeId}.cern.ch", ownPrefix+"{nodeName}.cern.ch", "")
	},
	func(d dice, s *settings) { s.offset = pick(d, 0, 1, 10) },
	func(_ dice, s *settings) { s.sticky = !s.sticky },
	func(d dice, s *settings) { s.grace = pick(d, 0, 20*time.Second, latest) },
	func(_ dice, s *settings) { s.keepLast = !s.keepLast },
}

// guardRedraws is the same for the settings that keep sites up.
var guardRedraws = []func(dice, *settings){
	func(_ dice, s *settings) { s.guard = !s.guard },
	func(d dice, s *settings) { s.delay = pick(d, 0, 20*time.Second, latest) },
	func(d dice, s *settings) { s.withdrawOn = pick(d, everyReason, everyReason, cordoned, "") },
	func(d dice, s *settings) {
		s.ingressService = pick(d, controller, controller, controller, "mistyped", "")
	},
	func(d dice, s *settings) { s.notServingGrace = pick(d, 0, 5*time.Second, 20*time.Second) },
	func(_ dice, s *settings) { s.services = !s.services },
	func(d dice, s *settings) { s.ingressSets = pick(d, "", "INGRESS") },
}

func (sim *simulation) redraws() []func(dice, *settings) {
	if sim.maintained {
		return slices.Concat(redraws, guardRedraws)
	}
	return redraws
}

// install draws the cluster as it is on the day of installation.
func (sim *simulation) install() {
	d := sim.rand
	for _, redraw := range redraws {
		if d.chance(0.3) {
			redraw(d, &sim.settings)
		}
	}
	if sim.maintained = d.chance(0.6); sim.maintained {
		sim.settings.notServingGrace, sim.settings.keepLast = 20*time.Second, d.chance(0.5)
		for _, redraw := range guardRedraws {
			if d.chance(0.6) {
				redraw(d, &sim.settings)
			}
		}
	}
	sim.settings.resync, sim.settings.sweep = pick(d, time.Minute, 5*time.Minute, 20*time.Minute), pick(d, 2*time.Minute, 10*time.Minute, 20*time.Minute)
	sim.allSettings = []settings{sim.settings}
	sim.weather = weather{lag: pick(d, 0, 0.03, 0.2), api: pick(d, 0, 0, 0.05), nova: pick(d, 0, 0.03, 0.15), crash: pick(d, 0, 0.005, 0.03)}
	sim.pools, sim.byName = d.chance(0.3), pick(d, 0, 0, 0.5)
	sim.cloud = cloud{quota: 128, refusesDuplicates: d.chance(0.5), refused: map[string]bool{}}
	sim.names = strings.Fields("a b c d e f g h")
	if d.chance(0.4) {
		sim.cloud.quota = pick(d, 128, 128, 5)
		for i := range sim.names {
			sim.names[i] += padding
		}
	}
	if d.chance(0.3) {
		sim.badName = pick(d, sim.names...)
		sim.cloud.refused[sim.badName] = true
	}
	sim.logf("settings: %s", sim.settings)
	sim.logf("weather: %+v, quota %d, refusing duplicates: %t, refusing %q", sim.weather, sim.cloud.quota, sim.cloud.refusesDuplicates, sim.badName)

	sim.setDefaultClass(pick(d, "", "int"))
	for _, i := range d.Perm(len(nodeNames))[:2+d.IntN(4)] {
		n := sim.drawNode(nodeNames[i])
		n.ready, n.since = d.chance(0.95), time.Now().Add(-time.Hour)
		sim.putNode(n)
		sim.setEndpoint(controller, n.name, sim.maintained && d.chance(0.9))
	}
	for range 1 + d.IntN(4) {
		sim.writeSource()
	}
	sim.addStrangers()
	if d.chance(0.6) {
		sim.handNumber()
	}
	sim.installed = sim.now().revision
	spread := pick(d, time.Second, time.Minute)
	for _, name := range sortedKeys(sim.now().nodes) {
		sim.after(d.upTo(spread), func() { sim.start(name) })
	}
}

func (sim *simulation) writeSource() {
	src := sim.drawSource()
	if sim.putSource(src); src.isLocal() {
		sim.scatter(src.name)
	}
}

// scatter gives a Service its endpoints anew.
func (sim *simulation) scatter(service string) {
	for _, name := range sortedKeys(sim.now().nodes) {
		sim.setEndpoint(service, name, sim.rand.chance(0.5))
	}
}

func (sim *simulation) drawReason() string {
	return pick(sim.rand, append(split(everyReason), annotated, annotated, cordoned)...)
}

func (sim *simulation) drawSource() asker {
	d := sim.rand
	src := asker{name: pick(d, "i1", "i2", "i3", "i4", "i5"), class: pick(d, "", "int", "int", "ext", gatewayClass), excluded: d.chance(0.05)}
	if sim.maintained && d.chance(0.3) {
		src.traffic = pick(d, corev1.ServiceExternalTrafficPolicyLocal, corev1.ServiceExternalTrafficPolicyLocal, corev1.ServiceExternalTrafficPolicyCluster)
		src.class = pick(d, "", "", "int")
	}
	for range 1 + d.IntN(4) {
		src.hosts = append(src.hosts, pick(d, sim.names...)+".cern.ch")
	}
	if d.chance(0.1) {
		src.hosts = append(src.hosts, pick(d, "*.apps.cern.ch", "example.org"))
	}
	return src
}

// drawNode returns a Ready node on a new server.
func (sim *simulation) drawNode(name string) node {
	d := sim.rand
	n := node{name: name, ready: true, labelled: d.chance(0.8), byName: d.chance(sim.byName)}
	for _, s := range sim.cloud.servers {
		if s.name == name && !s.deleted && (sim.byName > 0 || d.chance(0.3)) { // a name must lead to one server
			sim.deleteServer(s)
		}
	}
	n.server = sim.cloud.add(name).id
	sim.drawAnnotations(&n)
	return n
}

func (sim *simulation) drawAnnotations(n *node) {
	d := sim.rand
	n.sets = pick(d, "", "", "WEB", "WEB,IT DB")
	n.host = pick(d, "", "", "", "", ownPrefix+n.name+"-h.cern.ch")
	n.aliases = pick(d, "", "", "", "", ownPrefix+n.name+"-a", ownPrefix+n.name+"-b--load-2-")
	n.excluded = d.chance(0.05)
	if sim.pools {
		n.pool = pick(d, "", "int", "ext", "ext,"+gatewayClass)
	}
}

// addStrangers adds a plain VM, another cluster's node, and a server that this cluster has forgotten.
func (sim *simulation) addStrangers() {
	for i, keys := range []landb.Metadata{
		{aliasKey: "wiki", setKey: "WEB"},
		{aliasKey: sim.names[0] + "--load-50-", ownerKey: "another-cluster"},
		{aliasKey: sim.names[0] + "--load-40-", setKey: "WEB", ownerKey: clusterID},
	} {
		s := sim.cloud.add([]string{"n1-vm", "their-node", "forgotten"}[i])
		s.foreign, s.marked = keys[ownerKey] != clusterID, keys[ownerKey] == clusterID
		s.handSet(keys)
	}
}

// handNumber gives the ingress nodes the numbers that an operator might have.
func (sim *simulation) handNumber() {
	d, now := sim.rand, sim.now()
	order, first, tangle := d.Perm(len(now.nodes)), d.IntN(2), pick(d, 0, 0, 0.3)
	carriers := map[int][]*server{}
	for i, name := range sortedKeys(now.nodes) {
		n := now.nodes[name]
		if !n.labelled || d.chance(0.1) {
			continue
		}
		s, keys, mixed := sim.cloud.server(n.server), landb.Metadata{}, d.chance(tangle)
		number := first + order[i]
		if d.chance(tangle) {
			number = d.IntN(len(order))
		}
		for j, name := range sim.names[:6] {
			if name == sim.badName || d.chance(0.2) {
				continue
			}
			e := entry{name, number}
			if mixed {
				e.number = d.IntN(len(order))
			}
			key := []string{aliasKey, aliasKey + "2"}[j/3]
			keys[key] = strings.TrimPrefix(keys[key]+","+e.String(), ",")
			if s.strays[e.number] == "" {
				s.strays[e.number], carriers[e.number] = unadoptedNumber, append(carriers[e.number], s)
			}
		}
		s.handSet(keys)
		sim.counts[handNumbered]++
		sim.logf("server %s of %s has %v", s.id, name, keys)
	}
	for number, servers := range carriers {
		for _, s := range servers {
			if len(servers) > 1 || len(s.strays) > 1 {
				s.strays[number] = tangledNumbering
			}
		}
	}
}
