// Command landb-alias-agent keeps the LANDB aliases and sets of a cluster's
// OpenStack servers true to Kubernetes.
package main

import (
	"os"

	"landb-alias-agent/cmd/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
