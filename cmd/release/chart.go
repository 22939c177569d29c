package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

type chart struct {
	archive []byte
	// metadata is Chart.yaml as JSON, which a registry keeps beside the archive.
	metadata []byte
}

// packageChart gives the chart the release's version and, unless it is zero, the image.
func (r release) packageChart(image reference) (chart, error) {
	edits := map[string]string{"version": r.semver(), "appVersion": r.version}
	if image != (reference{}) {
		// The digest is part of the tag, so that a user's own tag replaces both.
		edits["  landb.cern.ch/image-repository"], edits["  landb.cern.ch/image-tag"] = image.repository, image.version()
		// The chart falls back on appVersion where a values file has the tag "".
		edits["appVersion"] = reference{tag: image.tag}.version()
	}
	var (
		packaged chart
		files    []file
		source   = os.DirFS(r.chart)
	)
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		content, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		if name == "Chart.yaml" {
			for key, value := range edits {
				if content, err = setLine(content, key, value); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
			packaged.metadata, err = yaml.YAMLToJSON(content)
		}
		files = append(files, file{path.Join(program, name), 0o644, content})
		return err
	})
	if err != nil {
		return chart{}, fmt.Errorf("packaging %s: %w", r.chart, err)
	}
	packaged.archive, err = archive(files)
	return packaged, err
}

// setLine edits YAML as text, so that it keeps its comments and layout.
func setLine(text []byte, key, value string) ([]byte, error) {
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(key) + `:.*$`)
	if found := len(line.FindAll(text, -1)); found != 1 {
		return nil, fmt.Errorf("%d lines begin with %q, want one", found, key+":")
	}
	return line.ReplaceAllLiteral(text, fmt.Appendf(nil, "%s: %q", key, value)), nil
}
