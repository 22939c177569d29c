package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"landb-alias-agent/test/internal/controlplane"
	"landb-alias-agent/test/internal/testbed"
)

const installedHints = `    kubectl create ingress blog --rule='blog.cern.ch/*=web:80'
    kubectl label node worker-1 role=ingress
    kubectl annotate node node-1 landb.cern.ch/set='WEB SERVERS'
    kubectl patch node node-2 --subresource=status -p '{"status":{"conditions":[{"type":"Ready","status":"False"}]}}'
    kubectl -n landb-system set env daemonset/landb-alias-agent LANDB_SUFFIX_POLICY=sticky
    landb-alias-agent plan
`

const handSetHints = `    landb-alias-agent plan        # what installing would remove, and how to keep it
    kubectl apply -f manifests/   # starts the agents
    landb-alias-agent plan
    kubectl delete -f manifests/  # stops them
`

// play keeps the cluster up until ctx ends, and shows it whenever it changes.
func play(ctx context.Context, bed *testbed.Bed, s settings) error {
	if err := populate(ctx, bed, s.handSet); err != nil {
		return err
	}
	if err := introduce(ctx, bed, s); err != nil {
		return err
	}
	cluster := &controllers{bed: bed, pods: map[string]*pod{}}
	var shown, previous string
	for {
		err := cluster.sync(ctx)
		view, viewErr := describe(ctx, bed)
		if err := errors.Join(err, viewErr); err != nil {
			view = fmt.Sprintf("      %v\n", err)
		}
		// Only a view that has lasted is shown, so a change is printed once.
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

func populate(ctx context.Context, bed *testbed.Bed, handSet bool) error {
	addBystander(bed.Cloud)
	nodes := []testbed.Node{
		{Name: "node-1", Ingress: true},
		{Name: "node-2", Ingress: true},
		{Name: "node-3", Ingress: true},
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
	for _, node := range nodes {
		if _, err := bed.AddNode(ctx, node); err != nil {
			return err
		}
	}
	return errors.Join(bed.SetIngress(ctx, "shop", "shop.cern.ch"), bed.SetIngress(ctx, "wiki", "wiki.cern.ch"))
}

// introduce writes the settings to a file for a shell to source, and prints them.
func introduce(ctx context.Context, bed *testbed.Bed, s settings) error {
	programs, err := controlplane.Programs(ctx)
	if err != nil {
		return err
	}
	dns, err := bed.Cloud.ListenDNS()
	if err != nil {
		return err
	}
	var exports []string
	for _, variable := range bed.LaptopEnv() {
		name, value, _ := strings.Cut(variable, "=")
		exports = append(exports, "export "+name+"="+quote(value))
	}
	exports = append(exports, "export PATH="+quote(filepath.Dir(s.binary)+":"+programs)+`:"$PATH"`)

	// Settings left from a real cloud would win over the playground's.
	const forget = `unset OS_CLOUD $(env | sed -nE 's/^((OS|LANDB)_[A-Z0-9_]*)=.*/\1/p')`
	file := filepath.Join(bed.Dir, "env")
	if err := os.WriteFile(file, []byte(forget+"\n"+strings.Join(exports, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	hints := installedHints
	if s.handSet {
		hints = handSetHints
	}
	fmt.Printf(`
The playground is up until Ctrl-C. In another terminal, at the top of the checkout:

    . %s

That drops your own OS_* and LANDB_* variables, and sets these:

    %s

Then try:

%s    landb-alias-agent explain shop --resolve --dns-server=%s

No pods run here: each agent is a process that follows the DaemonSet's env.
Their logs are %s/NODE.*.log
`, quote(file), strings.Join(exports, "\n    "), hints, dns.Addr, bed.Dir)
	return nil
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
