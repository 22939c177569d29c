package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/standin"
	"landb-alias-agent/test/internal/testbed"
)

const firstCluster = "blue"

// waits are long enough to type a command in, and short enough to sit through.
var waits = map[string]time.Duration{
	"LANDB_NOT_READY_GRACE":   20 * time.Second,
	"LANDB_NOT_SERVING_GRACE": 20 * time.Second,
	"LANDB_REMOVAL_DELAY":     30 * time.Second,
	"LANDB_DNS_LAG":           30 * time.Second,
}

const installedHints = `    landb-alias-agent status
    kubectl create ingress blog --rule='blog.cern.ch/*=web:80'
    kubectl wait --for=condition=InDNS landbalias/blog
    kubectl annotate node node-1 landb.cern.ch/set='WEB SERVERS'
    landb-alias-agent withdraw node-2 && playground stop node-2
    playground start node-2 && landb-alias-agent withdraw node-2 --undo
    landb-alias-agent explain shop --resolve
`

const handSetHints = `    kubectl apply -f manifests/   # starts the agents, which keep what was set by hand
    landb-alias-agent status      # what they hold, and how to keep or remove it
    landb-alias-agent plan        # the same in full, before installing too
    kubectl delete -f manifests/  # stops them
`

// playground is one OpenStack project and the clusters in it.
type playground struct {
	binary string
	// dir holds what a shell needs, which must outlast any one cluster.
	dir   string
	cloud *standin.Cloud

	mu       sync.Mutex // one command or one round of the controllers at a time
	clusters []*cluster
}

// play keeps the playground up until ctx ends, and shows it whenever it changes.
func play(ctx context.Context, s settings) (err error) {
	p := &playground{binary: s.binary, cloud: standin.New()}
	if p.dir, err = os.MkdirTemp("", "landb-playground-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.close()) }()
	if err := p.cloud.Listen("127.0.0.1:0"); err != nil {
		return err
	}
	addBystander(p.cloud)
	first, err := p.addCluster(ctx, firstCluster, !s.handSet, firstNodes(s.handSet))
	if err != nil {
		return err
	}
	if err := p.listen(ctx); err != nil {
		return err
	}
	p.introduce(first, s.handSet)

	var shown, previous string
	for {
		// Only a view that has lasted is shown, so a change is printed once.
		view := p.sync(ctx)
		if view != shown && view == previous {
			fmt.Printf("\n%s\n%s", time.Now().Format(time.TimeOnly), view)
			shown = view
		}
		previous = view
		select {
		case <-ctx.Done():
			fmt.Println("\nStopping.")
			return nil
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// sync runs each cluster's controllers once, and returns what there is to see.
func (p *playground) sync(ctx context.Context) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, c := range p.clusters {
		errs = append(errs, c.sync(ctx))
	}
	view, err := describe(ctx, p.cloud, p.clusters...)
	if err := errors.Join(append(errs, err)...); err != nil {
		view += fmt.Sprintf("\n      %v\n", err)
	}
	return view
}

func (p *playground) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, c := range p.clusters {
		errs = append(errs, c.close())
	}
	p.clusters = nil
	p.cloud.Close()
	return errors.Join(append(errs, os.RemoveAll(p.dir))...)
}

func firstNodes(handSet bool) []testbed.Node {
	// The group that docs/runbooks.md replaces.
	group := map[string]string{"magnum.openstack.org/nodegroup": "old"}
	nodes := []testbed.Node{
		{Name: "node-1", Ingress: true, Labels: group},
		{Name: "node-2", Ingress: true, Labels: group},
		{Name: "node-3", Ingress: true, Labels: group},
		{Name: "worker-1"},
	}
	if handSet {
		// As found in the field: numbered from 1, out of order, with names that no Ingress has.
		nodes[0].Metadata = map[string]string{testbed.AliasKey: "shop--load-2-,wiki--load-2-,nats--load-2-", testbed.SetKey: "WEB SERVERS"}
		nodes[1].Metadata = map[string]string{testbed.AliasKey: "shop--load-1-,wiki--load-1-,nats--load-1-", testbed.SetKey: "WEB SERVERS"}
		nodes[2].Metadata = map[string]string{testbed.AliasKey: "shop--load-3-,legacy", "landb-description": "Third ingress node"}
		nodes[3].Metadata = map[string]string{testbed.AliasKey: "bastion", testbed.SetKey: databaseSet + ",SSH GATEWAYS"}
	} else {
		nodes[3].Annotations = map[string]string{setAnnotation: databaseSet}
	}
	return nodes
}

// addCluster starts a cluster that serves shop and wiki, and writes its envFile.
func (p *playground) addCluster(ctx context.Context, name string, installed bool, nodes []testbed.Node) (*cluster, error) {
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return nil, err
	}
	bed, err := testbed.New(ctx, plane, testbed.Options{Binary: p.binary, Cloud: p.cloud, RealWaits: true, Uninstalled: !installed})
	if err != nil {
		plane.Stop()
		return nil, err
	}
	c := newCluster(name, bed)
	p.clusters = append(p.clusters, c)
	for _, node := range nodes {
		if _, err := bed.AddNode(ctx, node); err != nil {
			return nil, err
		}
	}
	return c, errors.Join(bed.SetIngress(ctx, "shop", "shop.cern.ch"), bed.SetIngress(ctx, "wiki", "wiki.cern.ch"), p.writeEnv(ctx, c))
}

// envFile points the shell that sources it at one cluster.
func (p *playground) envFile(c *cluster) string { return filepath.Join(p.dir, c.name+".env") }

func (p *playground) writeEnv(ctx context.Context, c *cluster) error {
	programs, err := controlplane.Programs(ctx)
	if err != nil {
		return err
	}
	// Settings left from a real cloud would win over the playground's.
	lines := []string{`unset OS_CLOUD $(env | sed -nE 's/^((OS|LANDB)_[A-Z0-9_]*)=.*/\1/p')`}
	for _, variable := range c.bed.LaptopEnv(clusterVariable + "=" + c.name) {
		name, value, _ := strings.Cut(variable, "=")
		lines = append(lines, "export "+name+"="+quote(value))
	}
	lines = append(lines, "export PATH="+quote(p.dir+":"+filepath.Dir(p.binary)+":"+programs)+`:"$PATH"`)
	return os.WriteFile(p.envFile(c), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

func (p *playground) introduce(first *cluster, handSet bool) {
	hints := installedHints
	if handSet {
		hints = handSetHints
	}
	fmt.Printf(`
The playground is up until Ctrl-C. In another terminal, at the top of the checkout:

    . %s

That points kubectl and landb-alias-agent at the cluster %s, and replaces your own OS_* and LANDB_* variables. Then try:

%s
The command playground does what you would do to machines:

%s
No pods run here: each agent is a process that follows the DaemonSet's env, so there is no kubectl exec or logs.
DNS follows at once. Unless the DaemonSet sets them, the waits are short:

    %s
`, quote(p.envFile(first)), first.name, hints, usage(), strings.Join(shortWaits(nil), " "))
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
