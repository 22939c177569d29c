package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

// krew links the binary as kubectl-landb, which is all that makes it a plug-in.
var plugin = template.Must(template.New("plugin").Parse(`apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: landb
spec:
  version: v{{.Version}}
  shortDescription: See which CERN DNS names a cluster publishes
  description: |
    The commands of landb-alias-agent: see what would change before you install
    it, find why a name is not live, and take a node out of DNS before a drain.
  platforms:
{{- range .Platforms}}
    - selector:
        matchLabels:
          os: {{.OS}}
          arch: {{.Arch}}
      uri: {{printf "%q" .URI}}
      sha256: "{{printf "%x" .Sum}}"
      files:
        - from: "*/landb-alias-agent"
          to: .
      bin: landb-alias-agent
{{- end}}
`))

func (r release) krewManifest() ([]byte, error) {
	type platform struct {
		OS, Arch, URI string
		Sum           [sha256.Size]byte
	}
	data := struct {
		Version   string
		Platforms []platform
	}{Version: r.semver()}
	for _, text := range r.platforms {
		system, arch, _ := strings.Cut(text, "/")
		name := fmt.Sprintf("%s_%s_%s_%s.tar.gz", program, r.version, system, arch)
		content, err := os.ReadFile(filepath.Join(r.dir, name))
		if err != nil {
			return nil, err
		}
		data.Platforms = append(data.Platforms, platform{system, arch, strings.TrimSuffix(r.url, "/") + "/" + name, sha256.Sum256(content)})
	}
	var out bytes.Buffer
	err := plugin.Execute(&out, data)
	return out.Bytes(), err
}
