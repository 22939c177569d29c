package preview

import (
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/placement"
	"landb-alias-agent/agent/reason"
	"landb-alias-agent/agent/source"
)

// Annotation is a value for one of a Node's annotations.
type Annotation struct {
	Node       string `json:"node"`
	Annotation string `json:"annotation"`
	Value      string `json:"value"`
}

// Loss is a hand-set value that its annotation would not keep.
type Loss struct {
	Annotation
	Message string `json:"message"`
}

// Advice is how to keep what was set by hand.
type Advice struct {
	// IngressSets is the value of --ingress-node-sets, if that keeps the sets of every ingress node.
	IngressSets string
	// Keep includes what each Node already declares.
	Keep       []Annotation
	CannotKeep []Loss
}

// handSet is what is to leave a server that the agents did not put there, as far as can be told.
type handSet struct{ entries, sets []string }

// Advise tries the annotations on a copy of the Nodes, and offers those that work.
func (p *Preview) Advise() Advice {
	going, in := p.handSet(), p.Inputs
	in.Nodes = slices.Clone(in.Nodes)
	for i := range in.Nodes {
		n := &in.Nodes[i]
		n.Aliases, n.Sets = slices.Concat(n.Aliases, going[n.Name].entries), slices.Concat(n.Sets, going[n.Name].sets)
	}
	trials, a := New(in).Servers, Advice{IngressSets: p.ingressSets(going), CannotKeep: []Loss{}}
	for i, node := range p.Nodes {
		a.offer(trials[i], source.AliasesAnnotation, node.Aliases, going[node.Name].entries, func(text string) string { return p.obstacleToEntry(trials[i], text) })
		a.offer(trials[i], source.SetAnnotation, node.Sets, going[node.Name].sets, func(set string) string { return p.obstacleToSet(trials[i], set) })
	}
	return a
}

func (p *Preview) handSet() map[string]handSet {
	// Agents under other settings may have admitted what these do not. Pinned to a node, it would outlive its object.
	requested := map[landb.Name]bool{}
	for _, r := range p.Requests {
		name, _ := source.ParseHost(r.Host)
		requested[name] = true
	}
	going := map[string]handSet{}
	for _, s := range p.Servers[:len(p.Nodes)] {
		var h handSet
		marked := p.IsMarked(s.Server)
		for _, removal := range s.Report.Removals {
			if s.NotOurs || removal.Approved || removal.Reason == reason.DNSLag || marked && !s.Node.Ready {
				continue
			}
			for _, name := range removal.Names {
				handEdit := !requested[name] && removal.Cause == desired.NobodyAsks
				if removal.Form == placement.HandSet || removal.Form != placement.Own && (handEdit || !marked && !p.Ranking.State.InPool(s.Node, name)) {
					h.entries = append(h.entries, landb.Texts(Named(s.Has, name))...)
				}
			}
			h.sets = append(h.sets, slices.DeleteFunc(slices.Clone(removal.Sets), func(set string) bool { return slices.Contains(s.Node.Sets, set) })...)
		}
		going[s.Node.Name] = h
	}
	return going
}

func (a *Advice) offer(trial Server, annotation string, declared, values []string, obstacle func(string) string) {
	all := slices.Clone(declared)
	for _, value := range values {
		why := obstacle(value)
		if trial.Report.State == reason.NotReady {
			why = "a node that is not Ready carries nothing that it declares; declare it once the node is back"
		} else if why == "" && strings.ContainsFunc(strings.Join(declared, "")+value, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			why = "it, or what the Node already declares, has a control character"
		}
		if why == "" {
			all = append(all, value)
		} else {
			a.CannotKeep = append(a.CannotKeep, Loss{Annotation{trial.Node.Name, annotation, value}, why})
		}
	}
	if len(all) > len(declared) {
		a.Keep = append(a.Keep, Annotation{trial.Node.Name, annotation, strings.Join(all, ",")})
	}
}

const cannotSpell = "the annotation cannot spell it"

// obstacleToEntry returns why a node that declares an entry would not keep it.
func (p *Preview) obstacleToEntry(trial Server, text string) string {
	entry := landb.ParseEntry(text)
	for _, skip := range trial.Skipped(trial.Number) {
		if skip.Value == text {
			return skip.Reason.Cause()
		}
	}
	for _, s := range p.Servers {
		d, _ := s.Report.Find(entry.Name)
		if s.ID != trial.ID && d.Fate == placement.Stay && slices.ContainsFunc(Named(s.Wanted, entry.Name), func(e landb.Entry) bool { return collide(e, entry) }) {
			return "it would clash with what " + s.Node.Name + " is to carry"
		}
	}
	if !slices.Contains(trial.Declared(), entry) {
		return cannotSpell
	}
	return ""
}

func (p *Preview) obstacleToSet(trial Server, set string) string {
	switch {
	case p.misreads(set):
		return cannotSpell
	case trial.SetsTooLong():
		return "with the sets that the Node declares, the list is over 255 characters"
	}
	return ""
}

// misreads reports whether a list that has the set alone is read as anything else.
func (p *Preview) misreads(set string) bool {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{source.SetAnnotation: set}}}
	return !slices.Equal(p.Policy.ReadNode(node).Sets, []string{set})
}

// SetsTooLong reports whether the server's sets are left as they are, for want of room.
func (s Server) SetsTooLong() bool {
	return slices.ContainsFunc(s.Skipped(s.Number), func(skip source.Skip) bool { return skip.Reason == reason.SetsTooLong })
}

// ingressSets offers nothing where a Node has a list of its own, which the setting does not reach.
func (p *Preview) ingressSets(going map[string]handSet) string {
	var common []string
	for _, node := range p.Ranking.State.IngressNodes() {
		sets := slices.Sorted(slices.Values(going[node.Name].sets))
		if node.DeclaresSets || len(sets) == 0 || common != nil && !slices.Equal(sets, common) {
			return ""
		}
		common = sets
	}
	if common == nil || slices.ContainsFunc(common, p.misreads) {
		return ""
	}
	return strings.Join(slices.Concat(p.Policy.IngressSets, common), ",")
}
