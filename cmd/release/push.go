package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	helmConfig  types.MediaType = "application/vnd.cncf.helm.config.v1+json"
	helmContent types.MediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

type pushed struct{ image, chart reference }

// push sends the image first, so that no chart names an image that is not there.
func (r release) push(ctx context.Context) (pushed, error) {
	// Without strictness, a name with no registry would go to Docker Hub.
	if _, err := name.NewRepository(r.image.repository, name.StrictValidation); err != nil || r.image.tag == "" || r.image.digest != "" {
		return pushed{}, fmt.Errorf("the image must be REGISTRY/NAME:TAG, such as registry.example.org/team/%s:1.2.0", program)
	}
	options := []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
	index, err := r.index()
	if err != nil {
		return pushed{}, err
	}
	image, err := put(r.image, index, options)
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.StatusCode == http.StatusUnauthorized {
		host, _, _ := strings.Cut(r.image.repository, "/")
		err = fmt.Errorf("%w\nLog in with Docker, Podman, or: helm registry login %s --registry-config ~/.docker/config.json", err, host)
	}
	if err != nil {
		return pushed{}, err
	}
	packaged, err := r.packageChart(image)
	if err != nil {
		return pushed{}, err
	}
	// Helm wants the chart's name last in its path, where the image may have it too.
	chart, err := packaged.push(reference{repository: path.Join(path.Dir(image.repository), "charts", program), tag: r.semver()}, options)
	return pushed{image, chart}, err
}

func (c chart) push(to reference, options []remote.Option) (reference, error) {
	repository, err := name.NewRepository(to.repository)
	if err != nil {
		return reference{}, err
	}
	var blobs []v1.Descriptor
	for _, blob := range []v1.Layer{static.NewLayer(c.metadata, helmConfig), static.NewLayer(c.archive, helmContent)} {
		if err := remote.WriteLayer(repository, blob, options...); err != nil {
			return reference{}, fmt.Errorf("pushing %s: %w", to, err)
		}
		descriptor, err := partial.Descriptor(blob)
		if err != nil {
			return reference{}, err
		}
		blobs = append(blobs, *descriptor)
	}
	return put(to, artifact{v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: blobs[0], Layers: blobs[1:]}}, options)
}

// put pushes a manifest, and returns its reference with the digest.
func put(to reference, manifest remote.Taggable, options []remote.Option) (reference, error) {
	tag, err := name.NewTag(to.String())
	if err != nil {
		return reference{}, err
	}
	if err := remote.Push(tag, manifest, options...); err != nil {
		return reference{}, fmt.Errorf("pushing %s: %w", to, err)
	}
	digest, err := partial.Digest(manifest)
	to.digest = digest.String()
	return to, err
}

// artifact is the manifest of something that is no image, and whose blobs are pushed apart.
type artifact struct{ manifest v1.Manifest }

func (a artifact) RawManifest() ([]byte, error) { return json.Marshal(a.manifest) }

//nolint:unparam // The signature is the one that remote.Push looks for.
func (a artifact) MediaType() (types.MediaType, error) { return a.manifest.MediaType, nil }
