package command

import (
	"slices"
	"strings"

	"landb-alias-agent/agent/desired"
	"landb-alias-agent/agent/landb"
	"landb-alias-agent/agent/source"
	"landb-alias-agent/cmd/internal/publication"
)

// keeper is an annotation that keeps hand-set values. Value includes what the Node already declares.
type keeper struct {
	Node       string `json:"node"`
	Annotation string `json:"annotation"`
	Value      string `json:"value"`
	Command    string `json:"command"`
}

// loss is a hand-set value that no annotation keeps.
type loss struct {
	Node       string `json:"node"`
	Annotation string `json:"annotation"`
	Value      string `json:"value"`
	Message    string `json:"message"`
}

// handSet is what a server would lose that the agents did not put there, as far as can be told.
type handSet struct {
	entries []landb.Entry
	sets    []string
}

// lasting returns the entries that a server is to carry once no unwanted name waits there any more.
func lasting(s publication.Server) []landb.Entry {
	return slices.DeleteFunc(s.After.Entries(), func(e landb.Entry) bool {
		terms, _ := s.Past().Inventory.Find(e.Name)
		return s.Standing == desired.Ready && (terms.Wait == desired.Delayed || terms.Wait == desired.Held)
	})
}

// keep tries the annotations on a copy of the Nodes, and offers those that work.
func (f facts) keep(forecast *publication.Forecast) ([]keeper, []loss) {
	// Agents under other settings may have admitted what these do not. Pinned to a node, it would outlive its object.
	requested := map[landb.Name]bool{}
	for _, r := range f.Requests {
		name, _ := source.ParseHost(r.Host)
		requested[name] = true
	}
	going := map[string]handSet{}
	holders := map[landb.Name]map[landb.Suffix]string{}
	for _, s := range forecast.Servers[:len(f.Nodes)] {
		staying := lasting(s)
		for _, e := range staying {
			if holders[e.Name] == nil {
				holders[e.Name] = map[landb.Suffix]string{}
			}
			holders[e.Name][e.Suffix] = s.Node.Name
		}
		if ours := s.Metadata.Owner() == f.ClusterID; !ours || s.Standing == desired.Ready {
			_, gone := landb.Published(s.Metadata.Entries(), staying)
			gone = slices.DeleteFunc(gone, func(e landb.Entry) bool {
				terms, _ := s.Past().Inventory.Find(e.Name) // a name that waits remembers the object that has gone
				return terms.Wait == desired.Withdrawing || ours && (requested[e.Name] || terms.Wait != "" && !terms.Unasked())
			})
			going[s.Node.Name] = handSet{gone, landb.Compare(s.Metadata, s.After).SetsRemoved}
		}
	}
	trials := f.Suppose(func(n *desired.Node) {
		n.Aliases = slices.Concat(n.Aliases, landb.Texts(going[n.Name].entries))
		n.Sets = slices.Concat(n.Sets, going[n.Name].sets)
	}).Forecast().Servers

	keepers, losses := []keeper{}, []loss{}
	for i, node := range f.Nodes {
		trial := trials[i]
		offer := func(annotation string, declared, values []string, obstacle func(string) string) {
			all := slices.Clone(declared)
			for _, value := range values {
				why := obstacle(value)
				if trial.Standing == desired.Down {
					why = "a node that is not Ready carries nothing; declare it now, and it returns with the node"
				} else if why == "" && unprintable.MatchString(strings.Join(declared, "")+value) {
					why = "it, or what the Node already declares, has a control character"
				}
				if why == "" {
					all = append(all, value)
				} else {
					losses = append(losses, loss{node.Name, annotation, value, why})
				}
			}
			if value := strings.Join(all, ","); len(all) > len(declared) {
				keepers = append(keepers, keeper{node.Name, annotation, value, f.kubectl("annotate", "--overwrite", "node", node.Name, annotation+"="+value)})
			}
		}
		carried := lasting(trial)
		offer(desired.AliasesAnnotation, node.Aliases, landb.Texts(going[node.Name].entries), func(text string) string {
			entry := landb.ParseEntry(text)
			return obstacleTo(trial, entry, carried, holders[entry.Name])
		})
		offer(desired.SetAnnotation, node.Sets, going[node.Name].sets, func(string) string {
			if setsTooLong(trial) {
				return "with the sets that the Node declares, the list is over 255 characters"
			}
			return ""
		})
	}
	return keepers, losses
}

// obstacleTo returns why a node that declares an entry would not keep it. The holders are the nodes due to carry its name.
func obstacleTo(s publication.Server, entry landb.Entry, carried []landb.Entry, holders map[landb.Suffix]string) string {
	for _, skip := range s.Skipped(s.Number) {
		if skip.Value == entry.String() {
			return skip.Reason.Cause()
		}
	}
	var rivals []string
	for number, node := range holders {
		if number == entry.Suffix || number == landb.NoSuffix || entry.Suffix == landb.NoSuffix {
			rivals = append(rivals, node)
		}
	}
	switch {
	case len(rivals) > 0:
		return "it would clash with what " + slices.Min(rivals) + " is to carry"
	case !slices.Contains(carried, entry):
		return "the annotation cannot spell it"
	}
	return ""
}
