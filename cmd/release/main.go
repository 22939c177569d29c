// Release packages what the Makefile has compiled. It needs neither Docker nor
// Helm, and the same input gives the same bytes.
//
//	release push FLAGS    pushes the image of the binaries DIR/OS_ARCH/landb-alias-agent, and its chart
//	release dist FLAGS    adds the chart and a krew manifest to the archives in DIR
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/semver"
)

const program = "landb-alias-agent"

type release struct {
	image           reference
	version, commit string
	// platforms are OS/ARCH.
	platforms []string
	// dir holds what the Makefile has compiled, and chart the chart's source.
	dir, chart string
	// url is where the archives will be served.
	url string
}

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	var r release
	flags := flag.NewFlagSet("release push|dist", flag.ExitOnError)
	flags.Func("image", "the image, as `REGISTRY/NAME:TAG`", func(text string) (err error) {
		r.image, err = parseReference(text)
		return err
	})
	flags.Func("platforms", "a `list` of OS/ARCH", func(text string) error {
		r.platforms = strings.Fields(strings.ReplaceAll(text, ",", " "))
		return nil
	})
	flags.StringVar(&r.version, "version", "dev", "the binaries' `version`")
	flags.StringVar(&r.commit, "commit", "", "the binaries' `commit`")
	flags.StringVar(&r.dir, "dir", "", "the `folder` of the binaries or archives")
	flags.StringVar(&r.chart, "chart", "", "the chart's `folder`")
	flags.StringVar(&r.url, "url", "", "the `address` at which the archives will be served")
	if len(args) == 0 || args[0] != "push" && args[0] != "dist" {
		return fmt.Errorf("want push or dist, got %q", args)
	}
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	if args[0] == "dist" {
		return r.dist()
	}
	pushed, err := r.push(ctx)
	if err == nil {
		fmt.Printf("Image: %s\nChart: %s\n\nInstall with:\n  helm upgrade --install %s oci://%s --version %s --namespace landb-system --create-namespace\n",
			pushed.image, pushed.chart, program, pushed.chart.repository, pushed.chart.tag)
	}
	return err
}

// semver returns the version that Helm and krew insist on: the image's tag or
// the binaries' version if either is one, else a pre-release that names the commit.
func (r release) semver() string {
	for _, version := range []string{r.image.tag, r.version} {
		if version = "v" + strings.TrimPrefix(version, "v"); semver.Canonical(version) == version {
			return version[1:]
		}
	}
	if r.commit == "" {
		return "0.0.0-dev"
	}
	return fmt.Sprintf("0.0.0-g%.12s", r.commit)
}

func (r release) dist() error {
	chart, err := r.packageChart(r.image)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.dir, program+"-"+r.semver()+".tgz"), chart.archive, 0o644); err != nil {
		return err
	}
	plugin, err := r.krewManifest()
	if err != nil {
		return err
	}
	// krew wants the file named as the plug-in.
	return os.WriteFile(filepath.Join(r.dir, "landb.yaml"), plugin, 0o644)
}
