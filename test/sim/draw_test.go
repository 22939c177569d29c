package sim

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"landb-alias-agent/agent/landb"
)

const (
	// ownPrefix begins the names that only one Node's settings give.
	ownPrefix = "own-"
	// givenID is the --cluster-id of this cluster, if it has one, and of its twin.
	givenID = "prod"
)

var (
	// nodeNames has one that sorts differently as bytes and as a number.
	nodeNames = []string{"n1", "n10", "n2", "n3", "n4", "n5"}
	// manyNames are enough to be held when they go together.
	manyNames = strings.Fields("m0 m1 m2 m3 m4 m5 m6 m7 m8 m9 ma mb")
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
	func(d dice, s *settings) {
		s.ingressService = pick(d, controller, controller, controller, "mistyped", "")
	},
	func(_ dice, s *settings) { s.services = !s.services },
	func(d dice, s *settings) { s.ingressSets = pick(d, "", "INGRESS", "INGRESS") },
	func(d dice, s *settings) { s.clusterID = pick[landb.ClusterID](d, "", givenID) },
}

// guardRedraws is the same for the guards.
var guardRedraws = []func(dice, *settings){
	func(_ dice, s *settings) { s.guard = !s.guard },
	func(_ dice, s *settings) { s.keepLast = !s.keepLast },
	func(_ dice, s *settings) { s.ports = !s.ports },
	func(d dice, s *settings) { s.withdrawOn = pick(d, everyReason, cordoned, "") },
	func(d dice, s *settings) { s.delay = pick(d, 0, 20*time.Second) },
	func(d dice, s *settings) { s.grace = pick(d, 0, 20*time.Second) },
	func(d dice, s *settings) { s.notServingGrace = pick(d, 0, 20*time.Second) },
}

// drawSettings mostly leaves every guard on, with waits that end between two events.
func (sim *simulation) drawSettings() {
	d, s := sim.rand, &sim.settings
	if d.chance(0.8) {
		s.delay, s.grace = pick(d, 20*time.Second, latest), pick(d, 5*time.Second, 20*time.Second, latest)
		s.notServingGrace, s.dnsLag = pick(d, 10*time.Second, 20*time.Second, 40*time.Second), pick(d, time.Minute, 3*time.Minute)
	}
	possible := redraws
	switch luck := d.Float64(); {
	case luck < 0.1:
		s.unguarded()
	case luck < 0.25:
		possible = slices.Concat(redraws, guardRedraws)
	}
	for _, redraw := range possible {
		if d.chance(0.3) {
			redraw(d, s)
		}
	}
}

// install draws the cluster as it is on the day of installation.
func (sim *simulation) install() {
	d := sim.rand
	sim.drawSettings()
	sim.settings.resync, sim.settings.sweep = pick(d, 2*time.Minute, 5*time.Minute, 20*time.Minute), pick(d, 3*time.Minute, 10*time.Minute, 20*time.Minute)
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
		sim.setServing(n.name, d.chance(0.9))
	}
	for range 1 + d.IntN(4) {
		sim.writeSource()
	}
	if d.chance(0.2) {
		many := asker{name: "i1", class: "int"}
		for _, name := range manyNames {
			many.hosts = append(many.hosts, name+".cern.ch")
		}
		sim.putSource(many)
	}
	sim.addStrangers()
	if d.chance(0.5) {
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

func (sim *simulation) drawSign() string {
	if sim.rand.chance(0.05) {
		return always
	}
	return pick(sim.rand, append(split(everyReason), annotated, cordoned)...)
}

func (sim *simulation) drawSource() asker {
	d := sim.rand
	src := asker{name: pick(d, "i1", "i2", "i3", "i4", "i5"), class: pick(d, "", "int", "int", "ext", gatewayClass), excluded: d.chance(0.05)}
	if sim.settings.services && d.chance(0.4) {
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
	if d.chance(0.05) {
		n.sets = pick(d, refusedSet, "WEB,"+refusedSet)
	}
	n.host = pick(d, "", "", "", "", ownPrefix+n.name+"-h.cern.ch")
	n.aliases = pick(d, "", "", "", "", ownPrefix+n.name+"-a", ownPrefix+n.name+"-b--load-2-")
	n.excluded = d.chance(0.05)
	if sim.pools {
		n.pool = pick(d, "", "int", "ext", "ext,"+gatewayClass)
	}
}

// addStrangers adds a plain VM, the nodes of two other clusters, and a server that this cluster has forgotten.
func (sim *simulation) addStrangers() {
	for i, keys := range []landb.Metadata{
		{aliasKey: "wiki", setKey: "WEB"},
		{aliasKey: sim.names[0] + "--load-50-", ownerKey: "another-cluster"},
		{aliasKey: sim.names[0] + "--load-45-", ownerKey: givenID},
		{aliasKey: sim.names[0] + "--load-40-", setKey: "WEB", ownerKey: clusterID},
	} {
		s := sim.cloud.add([]string{"n1-vm", "their-node", "twins-node", "forgotten"}[i])
		s.foreign, s.marked = keys[ownerKey] != clusterID, keys[ownerKey] == clusterID
		s.handSet(keys)
	}
}

// handNumber gives the servers the numbers, names and sets that an operator might have.
func (sim *simulation) handNumber() {
	d, now := sim.rand, sim.now()
	order, first, tangle := d.Perm(len(now.nodes)), d.IntN(2), pick(d, 0, 0, 0.3)
	tidy, carriers := d.chance(0.5), map[int][]*server{}
	for i, name := range sortedKeys(now.nodes) {
		n := now.nodes[name]
		s, keys, mixed := sim.cloud.server(n.server), landb.Metadata{}, d.chance(tangle)
		if d.chance(0.3) {
			keys[setKey] = pick(d, "WEB", "OLD", "WEB,OLD")
		}
		if d.chance(0.2) {
			keys[aliasKey] = ownPrefix + name + pick(d, "-a", "-old")
		}
		numbered := n.labelled && d.chance(0.9)
		number := first + order[i]
		if d.chance(tangle) {
			number = d.IntN(len(order))
		}
		for j, name := range sim.names[:6] {
			if !numbered || name == sim.badName || d.chance(0.2) || tidy && !sim.settings.asks(now, n, name) {
				continue
			}
			e := entry{name, number}
			if mixed {
				e.number = d.IntN(len(order))
			}
			key := []string{aliasKey, aliasKey + "2"}[(j+1)/4]
			keys[key] = strings.TrimPrefix(keys[key]+","+e.String(), ",")
			if s.strays[e.number] == "" {
				s.strays[e.number], carriers[e.number] = unadoptedNumber, append(carriers[e.number], s)
			}
		}
		s.handSet(keys)
		s.byHand = services(s.listed, keys[setKey])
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
