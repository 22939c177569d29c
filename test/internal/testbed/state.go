package testbed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"landb-alias-agent/test/internal/standin"
)

// The keys that the product owns, spelt out here so that it is not its own judge.
const (
	AliasKey = "landb-alias" // and every key that begins with it
	SetKey   = "landb-set"
	OwnerKey = "k8s-landb-owner"
)

// Carried is what one server carries.
type Carried struct {
	Aliases []string // whole entries, such as "shop--load-0-", in any order
	Sets    string   // the value of landb-set
	// Unmarked is for a server that has not been taken over, and so has no owner key.
	Unmarked bool
}

// Aliases returns the names, each with the suffix of one number.
func Aliases(number int, names ...string) Carried {
	var c Carried
	for _, name := range names {
		c.Aliases = append(c.Aliases, fmt.Sprintf("%s--load-%d-", name, number))
	}
	return c
}

// And returns c with further whole entries.
func (c Carried) And(entries ...string) Carried {
	c.Aliases = slices.Concat(c.Aliases, entries)
	return c
}

// InSets returns c with sets as the value of landb-set.
func (c Carried) InSets(sets string) Carried {
	c.Sets = sets
	return c
}

// WithoutMark returns c on a server that has not been taken over.
func (c Carried) WithoutMark() Carried {
	c.Unmarked = true
	return c
}

// State says what servers carry, by name. Of several servers with one name it
// means the newest, and a Node's server that it leaves out carries nothing.
type State map[string]Carried

// Numbered returns the state in which the nodes carry the names, numbered from
// 0 in the order given.
func Numbered(names []string, nodes ...string) State {
	state := State{}
	for number, node := range nodes {
		state[node] = Aliases(number, names...)
	}
	return state
}

// Server returns the newest server of that name that was given to a Node, or nil.
func (b *Bed) Server(name string) *standin.Server {
	for _, server := range slices.Backward(b.Servers()) {
		if server.Name == name {
			return server
		}
	}
	return nil
}

// Servers returns every server that was given to a Node, oldest first.
func (b *Bed) Servers() []*standin.Server {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.servers)
}

// Check says how Servers differ from want: in their metadata, in LANDB's own
// list, or in the owner key, which belongs on just those that carry something.
// Deleted servers are passed over.
func (b *Bed) Check(want State) error {
	var errs []error
	unmatched := maps.Clone(want)
	existing := b.Cloud.Servers()
	for _, server := range slices.Backward(b.Servers()) {
		if !slices.Contains(existing, server) {
			continue
		}
		if err := b.checkServer(server, unmatched[server.Name]); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", server.Name, err))
		}
		delete(unmatched, server.Name)
	}
	slices.Reverse(errs)
	for name := range unmatched {
		errs = append(errs, fmt.Errorf("%s: no Node has had such a server", name))
	}
	return errors.Join(errs...)
}

func (b *Bed) checkServer(server *standin.Server, want Carried) error {
	metadata := server.Metadata()
	var written []string
	for key, value := range metadata {
		if strings.HasPrefix(key, AliasKey) {
			for entry := range strings.SplitSeq(value, ",") {
				written = append(written, strings.ToLower(strings.TrimSpace(entry)))
			}
		}
	}
	slices.Sort(written)
	aliases := slices.Sorted(slices.Values(want.Aliases))
	if !slices.Equal(written, aliases) {
		return fmt.Errorf("the alias keys hold %q, want %q", written, aliases)
	}
	if listed := server.Entries(); !slices.Equal(listed, aliases) {
		return fmt.Errorf("LANDB lists %q, though the alias keys hold %q", listed, aliases)
	}
	owner := ""
	if (len(aliases) > 0 || want.Sets != "") && !want.Unmarked {
		owner = b.ClusterID
	}
	return errors.Join(checkKey(metadata, SetKey, want.Sets), checkKey(metadata, OwnerKey, owner))
}

// checkKey takes an empty want for an absent key, since no key is ever blanked.
func checkKey(metadata map[string]string, key, want string) error {
	switch got, present := metadata[key]; {
	case present && want == "":
		return fmt.Errorf("%s is %q, want no such key", key, got)
	case got != want:
		return fmt.Errorf("%s is %q, want %q", key, got, want)
	}
	return nil
}

// WaitFor waits until Check passes.
func (b *Bed) WaitFor(ctx context.Context, want State) error {
	return b.Eventually(ctx, "the servers", func() error { return b.Check(want) })
}
