package main

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// config is the Dockerfile's. A test compares the two.
var config = v1.Config{
	Env:          []string{"PATH=/usr/local/bin:/usr/bin:/bin"},
	User:         "65532:65532",
	ExposedPorts: map[string]struct{}{"8080/tcp": {}},
	Entrypoint:   []string{program},
}

func (r release) index() (v1.ImageIndex, error) {
	if len(r.platforms) == 0 {
		return nil, errors.New("no platform is given")
	}
	var index v1.ImageIndex = empty.Index
	for _, text := range r.platforms {
		platform, err := v1.ParsePlatform(text)
		if err != nil {
			return nil, err
		}
		binary, err := os.ReadFile(filepath.Join(r.dir, strings.ReplaceAll(text, "/", "_"), program))
		if err != nil {
			return nil, err
		}
		image, err := imageOf(*platform, binary)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return index, nil
}

func imageOf(platform v1.Platform, binary []byte) (v1.Image, error) {
	content, err := archive([]file{
		{"etc/", 0o755, nil},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, publicRoots()},
		{"usr/", 0o755, nil},
		{"usr/local/", 0o755, nil},
		{"usr/local/bin/", 0o755, nil},
		{"usr/local/bin/" + program, 0o755, binary},
	})
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: v1.Time{Time: epoch},
		RootFS: v1.RootFS{Type: "layers"}, Config: config,
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON), layer)
}

// publicRoots returns Mozilla's roots at the version that go.mod pins. This
// machine's own would change the digest, and may hold a private CA.
func publicRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is trusted only up to a date.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}
