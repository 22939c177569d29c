package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

// session is one run of a command.
type session struct {
	*playground
	from string // the shell's cluster, which may have been destroyed
	out  strings.Builder
}

type action func(s *session, ctx context.Context, args []string) error

var commands = []struct {
	verb, args, help string
	run              action
}{
	{"show", "", "print every server, and what each name resolves to", (*session).show},
	{"add", "NODE... [LABEL=VALUE...]", "create machines, with Nodes and agents; try role=ingress", (*session).add},
	{"stop", "NODE...", "power off: the agent dies, the port closes, the Node is NotReady", eachNode((*cluster).powerOff)},
	{"start", "NODE...", "power on again", eachNode((*cluster).powerOn)},
	{"close", "NODE...", "close the port, as a failing ingress controller does", eachNode((*cluster).closePort)},
	{"open", "NODE...", "open it again", eachNode((*cluster).openPort)},
	{"delete", "NODE...", "delete the servers and their Nodes", (*session).delete},
	{"logs", "NODE", "print the agent's log", (*session).logs},
	{"server", "show|set|unset ... SERVER", "as `openstack server`, with --property", (*session).server},
	{"cluster", "NAME", "start another cluster in the project, with the same Ingresses", (*session).cluster},
	{"destroy", "CLUSTER", "delete a cluster, and leave its servers as they are", (*session).destroy},
}

func usage() string {
	var text strings.Builder
	for _, c := range commands {
		fmt.Fprintf(&text, "    playground %-34s %s\n", c.verb+" "+c.args, c.help)
	}
	return text.String()
}

func (p *playground) do(ctx context.Context, r Request) (string, error) {
	if len(r.Args) == 0 || slices.Contains([]string{"help", "-h", "--help"}, r.Args[0]) {
		return usage(), nil
	}
	for _, c := range commands {
		if c.verb != r.Args[0] {
			continue
		}
		if (c.args == "") != (len(r.Args) == 1) {
			return "", fmt.Errorf("the form is: playground %s %s", c.verb, c.args)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		s := &session{playground: p, from: r.Cluster}
		err := c.run(s, ctx, r.Args[1:])
		return s.out.String(), err
	}
	return "", fmt.Errorf("there is no command %q:\n%s", r.Args[0], usage())
}

func (s *session) findCluster(name string) (*cluster, error) {
	if i := slices.IndexFunc(s.clusters, func(c *cluster) bool { return c.name == name }); i >= 0 {
		return s.clusters[i], nil
	}
	return nil, fmt.Errorf("there is no cluster %q", name)
}

func (s *session) findServer(nameOrID string) (*standin.Server, error) {
	for _, server := range s.cloud.Servers() {
		if server.Name == nameOrID || server.ID == nameOrID {
			return server, nil
		}
	}
	return nil, fmt.Errorf("there is no server %q", nameOrID)
}

// findNode looks in every cluster, since no two servers share a name.
func (s *session) findNode(name string) (*cluster, error) {
	server, err := s.findServer(name)
	if err != nil {
		return nil, err
	}
	for _, c := range s.clusters {
		if c.bed.Server(name) == server {
			return c, nil
		}
	}
	return nil, fmt.Errorf("%q is no node of a running cluster", name)
}

// checkNew refuses a name before any server is made for it.
func (s *session) checkNew(name string) error {
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return fmt.Errorf("%q is no name for a node: %s", name, problems[0])
	}
	if _, err := s.findServer(name); err == nil {
		return fmt.Errorf("there is a server %q already", name)
	}
	return nil
}

func eachNode(change func(c *cluster, ctx context.Context, node string) error) action {
	return func(s *session, ctx context.Context, nodes []string) error {
		for _, node := range nodes {
			c, err := s.findNode(node)
			if err != nil {
				return err
			}
			if err := change(c, ctx, node); err != nil {
				return err
			}
		}
		return nil
	}
}

func (s *session) show(ctx context.Context, _ []string) error {
	view, err := describe(ctx, s.cloud, s.clusters...)
	s.out.WriteString(view)
	return err
}

func (s *session) add(ctx context.Context, args []string) error {
	c, err := s.findCluster(s.from)
	if err != nil {
		return err
	}
	var names []string
	labels := map[string]string{}
	for _, arg := range args {
		if key, value, ok := strings.Cut(arg, "="); ok {
			labels[key] = value
		} else {
			names = append(names, arg)
		}
	}
	if len(names) == 0 {
		return errors.New("name a node")
	}
	for _, name := range names {
		if err := s.checkNew(name); err != nil {
			return err
		}
		server := s.cloud.AddServer(name)
		if _, err := c.bed.AddNode(ctx, testbed.Node{Name: name, Labels: labels, Server: server}); err != nil {
			server.Delete()
			return err
		}
		c.off.Delete(name)
		c.closed.Delete(name)
	}
	return nil
}

func (s *session) delete(ctx context.Context, names []string) error {
	for _, name := range names {
		server, err := s.findServer(name)
		if err != nil {
			return err
		}
		// A server may have outlived its cluster, or its Node.
		if c, err := s.findNode(server.Name); err == nil {
			if err := errors.Join(c.halt(server.Name), ignoreNotFound(c.bed.DeleteNode(ctx, server.Name))); err != nil {
				return err
			}
		}
		server.Delete()
	}
	return nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (s *session) logs(_ context.Context, nodes []string) error {
	for _, node := range nodes {
		c, err := s.findNode(node)
		if err != nil {
			return err
		}
		agent := c.bed.Agent(node)
		if agent == nil {
			return fmt.Errorf("no agent has run on %q", node)
		}
		s.out.WriteString(agent.Log())
	}
	return nil
}

func (s *session) server(_ context.Context, args []string) error {
	flags := pflag.NewFlagSet("server", pflag.ContinueOnError)
	properties := flags.StringArray("property", nil, "KEY=VALUE to set, or KEY to unset")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() != 2 {
		return errors.New("give show, set or unset, and one server")
	}
	server, err := s.findServer(flags.Arg(1))
	if err != nil {
		return err
	}
	switch flags.Arg(0) {
	case "show":
		fmt.Fprintf(&s.out, "id: %s\nname: %s\nproperties:\n", server.ID, server.Name)
		metadata := server.Metadata()
		for _, key := range slices.Sorted(maps.Keys(metadata)) {
			fmt.Fprintf(&s.out, "  %s=%s\n", key, quote(metadata[key]))
		}
	case "set":
		metadata := map[string]string{}
		for _, property := range *properties {
			key, value, ok := strings.Cut(property, "=")
			if !ok {
				return fmt.Errorf("%q is not KEY=VALUE", property)
			}
			metadata[key] = value
		}
		server.SetMetadata(metadata)
	case "unset":
		server.DeleteMetadata(*properties...)
	default:
		return fmt.Errorf("%q is not show, set or unset", flags.Arg(0))
	}
	return nil
}

func (s *session) cluster(ctx context.Context, names []string) error {
	for _, name := range names {
		if _, err := s.findCluster(name); err == nil {
			return fmt.Errorf("there is a cluster %q already", name)
		}
		first, second := name+"-1", name+"-2"
		if err := errors.Join(s.checkNew(first), s.checkNew(second)); err != nil {
			return err
		}
		if _, err := s.addCluster(ctx, name, false, []testbed.Node{{Name: first, Ingress: true}, {Name: second, Ingress: true}}); err != nil {
			return err
		}
		fmt.Fprintf(&s.out, "The cluster %s has the ingress nodes %s and %s, and nothing installed. To point a shell at a cluster:\n\n", name, first, second)
	}
	for _, c := range s.clusters {
		fmt.Fprintf(&s.out, "    . %s\n", quote(s.envFile(c)))
	}
	return nil
}

func (s *session) destroy(_ context.Context, names []string) error {
	for _, name := range names {
		c, err := s.findCluster(name)
		if err != nil {
			return err
		}
		s.clusters = slices.DeleteFunc(s.clusters, func(other *cluster) bool { return other == c })
		if err := c.close(); err != nil {
			return err
		}
	}
	return nil
}
