package chart_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"landb-alias-agent/test/internal/testbed"
)

func pinned(version string) string { return version + "@sha256:" + strings.Repeat(version[:1], 64) }

// packaged returns a copy of the chart for the image with that tag, after further edits to its values.yaml.
// `make push` leaves one whose tag is pinned, and `make dist` one whose tag is not.
func (r release) packaged(tag string, edits ...string) string {
	version, _, _ := strings.Cut(tag, "@")
	dir := r.t.TempDir()
	r.Must(os.CopyFS(dir, os.DirFS(r.helm.Chart)))
	for name, pairs := range map[string][]string{
		"Chart.yaml":  {"version: 0.0.0-dev", "version: " + version, "appVersion: dev", "appVersion: " + version, "image-tag: dev", "image-tag: " + tag},
		"values.yaml": edits,
	} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		r.Must(err)
		r.Must(os.WriteFile(filepath.Join(dir, name), []byte(strings.NewReplacer(pairs...).Replace(string(text))), 0o600))
	}
	return dir
}

func (r release) wantTag(want string) {
	r.t.Helper()
	image := r.Kubectl("get", "daemonset", testbed.Name, "--namespace", testbed.Namespace, "--output=jsonpath={.spec.template.spec.containers[0].image}")
	if _, got, _ := strings.Cut(image, ":"); got != want {
		r.t.Errorf("the image's tag is %q, want %q", got, want)
	}
}

func TestReusedValuesRunTheNewImageUnlessOneWasChosen(t *testing.T) {
	r := start(t)
	upgrade := func(version, want string, args ...string) {
		t.Helper()
		r.run("upgrade", append(args, r.packaged(pinned(version)), "--reuse-values")...)
		r.wantTag(want)
	}
	// The first packaged chart had its image among its values, and no updateStrategy.
	r.run("install", r.packaged(pinned("1.0.0"), "  tag:\n", "  tag: "+pinned("1.0.0")+"\n", "updateStrategy:", "#"), "--create-namespace")
	r.wantTag(pinned("1.0.0"))
	upgrade("2.0.0", pinned("2.0.0"))
	upgrade("3.0.0", pinned("3.0.0"))
	upgrade("3.0.0", pinned("2.0.0"), "--set=image.tag="+pinned("2.0.0"))
	upgrade("4.0.0", pinned("2.0.0"))
	upgrade("4.0.0", "4.0.0", "--set=image.tag=")
	r.run("uninstall")

	r.run("install", r.packaged(pinned("1.0.0")))
	upgrade("2.0.0", pinned("2.0.0"))
	upgrade("2.0.0", pinned("2.0.0"), "--set=image.tag="+pinned("2.0.0"))
	upgrade("3.0.0", pinned("2.0.0"))
	r.run("uninstall")
}

func TestReusedValuesFollowAChartThatHasNoDigest(t *testing.T) {
	r := start(t)
	upgrade := func(chart, want string, args ...string) {
		t.Helper()
		r.run("upgrade", append(args, chart, "--reuse-values")...)
		r.wantTag(want)
	}
	first := r.packaged("1.0.0", "  tag:\n", "  tag: 1.0.0\n", "updateStrategy:", "#")
	r.run("install", first, "--create-namespace")
	upgrade(r.packaged("2.0.0"), "2.0.0")
	upgrade(r.packaged("3.0.0"), "3.0.0")
	upgrade(r.packaged("3.0.0"), "2.0.0", "--set=image.tag=2.0.0")
	r.run("uninstall")

	// The checkout's chart has no image to offer. To a pushed one, a tag with no digest is the user's.
	for _, chart := range []string{r.helm.Chart, r.packaged(pinned("2.0.0"))} {
		r.run("install", first)
		upgrade(chart, "1.0.0")
		r.run("uninstall")
	}
}
