package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"sigs.k8s.io/yaml"
)

const chartSource = "../../manifests/chart"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// compiled returns a release whose binaries hold the names of their platforms.
func compiled(t *testing.T, image string) release {
	t.Helper()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	r := release{version: "dev", platforms: []string{"linux/amd64", "linux/arm64"}, dir: t.TempDir(), chart: t.TempDir()}
	check(t, os.CopyFS(r.chart, os.DirFS(chartSource)))
	for _, platform := range r.platforms {
		dir := filepath.Join(r.dir, strings.ReplaceAll(platform, "/", "_"))
		check(t, os.Mkdir(dir, 0o700))
		check(t, os.WriteFile(filepath.Join(dir, program), []byte(platform), 0o600))
	}
	var err error
	r.image, err = parseReference(image)
	check(t, err)
	return r
}

func startRegistry(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// unpack returns the plain files of a tar.gz.
func unpack(t *testing.T, compressed io.Reader) map[string][]byte {
	t.Helper()
	plain, err := gzip.NewReader(compressed)
	check(t, err)
	files := map[string][]byte{}
	for reader := tar.NewReader(plain); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(t, err)
		if header.Typeflag == tar.TypeReg {
			files[header.Name], err = io.ReadAll(reader)
			check(t, err)
		}
	}
}

// pull returns an image or artifact for a platform, and the files of its one layer.
func pull(t *testing.T, from reference, platform v1.Platform) (v1.Image, map[string][]byte) {
	t.Helper()
	digest, err := name.NewDigest(from.String())
	check(t, err)
	image, err := remote.Image(digest, remote.WithPlatform(platform))
	check(t, err)
	layers, err := image.Layers()
	check(t, err)
	content, err := layers[0].Compressed()
	check(t, err)
	defer content.Close()
	return image, unpack(t, content)
}

func imageIn(t *testing.T, chart map[string][]byte) string {
	t.Helper()
	var metadata struct{ Annotations map[string]string }
	check(t, yaml.Unmarshal(chart[program+"/Chart.yaml"], &metadata))
	return metadata.Annotations["landb.cern.ch/image-repository"] + ":" + metadata.Annotations["landb.cern.ch/image-tag"]
}

func TestPushesTheDockerfilesImageAndAChartThatNamesIt(t *testing.T) {
	host := startRegistry(t)
	got, err := compiled(t, host+"/team/agent:v1.2.3").push(t.Context())
	check(t, err)
	dockerfile, err := os.ReadFile("../../Dockerfile")
	check(t, err)
	_, lastStage, _ := strings.Cut(string(dockerfile), "FROM $BASE\n")

	for _, arch := range []string{"amd64", "arm64"} {
		image, files := pull(t, got.image, v1.Platform{OS: "linux", Architecture: arch})
		check(t, validate.Image(image))
		if binary := string(files["usr/local/bin/"+program]); binary != "linux/"+arch {
			t.Errorf("the image for %s has the binary %q", arch, binary)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]) {
			t.Error("the image has no root certificate")
		}
		file, err := image.ConfigFile()
		check(t, err)
		ours := []string{"ENV " + strings.Join(file.Config.Env, " "), "USER " + file.Config.User, fmt.Sprintf("ENTRYPOINT %q", file.Config.Entrypoint)}
		for port := range file.Config.ExposedPorts {
			ours = append(ours, "EXPOSE "+strings.TrimSuffix(port, "/tcp"))
		}
		for path := range maps.Keys(files) {
			ours = append(ours, "COPY /"+path)
		}
		var theirs []string
		for line := range strings.Lines(lastStage) {
			if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
				theirs = append(theirs, words[0]+" "+words[len(words)-1])
			}
		}
		if slices.Sort(ours); !slices.Equal(ours, slices.Sorted(slices.Values(theirs))) {
			t.Errorf("the image is %q, but the Dockerfile's is %q", ours, theirs)
		}
	}

	if want := host + "/team/charts/" + program + ":1.2.3@"; !strings.HasPrefix(got.chart.String(), want) {
		t.Errorf("the chart is at %s, want %s", got.chart, want)
	}
	_, chart := pull(t, got.chart, v1.Platform{})
	if image := imageIn(t, chart); image != got.image.String() || got.image.digest == "" {
		t.Errorf("the chart names %s, want %s with its digest", image, got.image)
	}
}

func TestDigestsFollowTheContentAlone(t *testing.T) {
	image := startRegistry(t) + "/agent:ci"
	first, err := compiled(t, image).push(t.Context())
	check(t, err)

	r := compiled(t, image)
	check(t, os.Chmod(filepath.Join(r.chart, "values.yaml"), 0o600))
	check(t, os.Chtimes(filepath.Join(r.chart, "values.yaml"), epoch, epoch.AddDate(1, 0, 0)))
	check(t, os.WriteFile(filepath.Join(r.chart, ".values.yaml.swp"), nil, 0o600))
	second, err := r.push(t.Context())
	check(t, err)
	if second != first {
		t.Errorf("pushed %v, then %v", first, second)
	}

	check(t, os.WriteFile(filepath.Join(r.dir, "linux_arm64", program), []byte("other"), 0o600))
	third, err := r.push(t.Context())
	check(t, err)
	if third.image == first.image || third.chart == first.chart {
		t.Errorf("another binary gave %v after %v", third, first)
	}
}

func TestRefusesToGuessWhereToPush(t *testing.T) {
	host := startRegistry(t)
	for _, image := range []string{"agent:1", "team/agent:1", host + "/agent", host + "/agent:1@sha256:" + strings.Repeat("0", 64)} {
		r := compiled(t, image)
		r.platforms = nil // so that nothing is sent anywhere, should the check let it pass
		if _, err := r.push(t.Context()); err == nil || !strings.Contains(err.Error(), "REGISTRY/NAME:TAG") {
			t.Errorf("%s: %v, want the form of a name", image, err)
		}
	}
	for _, image := range []string{"oci://" + host + "/agent:1", host + "/Agent:1", host + "/agent:1 "} {
		if got, err := parseReference(image); err == nil {
			t.Errorf("%q is read as %#v", image, got)
		}
	}
}

func TestSaysHowToLogIn(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	if _, err := compiled(t, host+"/agent:1").push(t.Context()); err == nil || !strings.Contains(err.Error(), "login "+host) {
		t.Errorf("got %v, want the command that logs in", err)
	}
}

func TestSemver(t *testing.T) {
	for _, tc := range []struct{ tag, version, commit, want string }{
		{"1.2.3", "v0.9.0", "", "1.2.3"},
		{"latest", "v0.9.0-4-gabcdef0-dirty", "", "0.9.0-4-gabcdef0-dirty"},
		{"1.2", "dev", "0123456789abcdef", "0.0.0-g0123456789ab"},
		{"", "dev", "", "0.0.0-dev"},
	} {
		if got := (release{image: reference{tag: tc.tag}, version: tc.version, commit: tc.commit}).semver(); got != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestDistAddsTheChartAndThePlugIn(t *testing.T) {
	const archive = program + "_v1.2.3_darwin_arm64.tar.gz"
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, archive), []byte("archive"), 0o600))
	check(t, run(t.Context(), []string{
		"dist", "-dir", dir, "-chart", chartSource, "-version", "v1.2.3", "-platforms", "darwin/arm64",
		"-image", "registry.example.org:5000/agent:stable", "-url", "https://example.org/v1.2.3/",
	}))

	chart, err := os.ReadFile(filepath.Join(dir, program+"-1.2.3.tgz"))
	check(t, err)
	if image := imageIn(t, unpack(t, bytes.NewReader(chart))); image != "registry.example.org:5000/agent:stable" {
		t.Errorf("the chart names %s", image)
	}

	text, err := os.ReadFile(filepath.Join(dir, "landb.yaml"))
	check(t, err)
	var manifest struct {
		Spec struct {
			Version   string
			Platforms []struct {
				Selector    struct{ MatchLabels struct{ OS, Arch string } }
				URI, SHA256 string
			}
		}
	}
	check(t, yaml.Unmarshal(text, &manifest))
	want := fmt.Sprintf("{v1.2.3 [{{{darwin arm64}} https://example.org/v1.2.3/%s %x}]}", archive, sha256.Sum256([]byte("archive")))
	if got := fmt.Sprint(manifest.Spec); got != want {
		t.Errorf("the krew manifest has %s, want %s", got, want)
	}
}
