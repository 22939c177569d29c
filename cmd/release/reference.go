package main

import (
	"cmp"
	"errors"
	"regexp"
)

// reference is REPOSITORY[:TAG][@DIGEST] as it was typed, with no default filled in.
type reference struct{ repository, tag, digest string }

var referencePattern = regexp.MustCompile(`^((?:[-\w.:\[\]]+/)*[-a-z0-9_.]+)(?::(\w[-\w.]*))?(?:@(sha256:[0-9a-f]{64}))?$`)

func parseReference(text string) (reference, error) {
	parts := referencePattern.FindStringSubmatch(text)
	if parts == nil {
		return reference{}, errors.New("it must be REGISTRY/NAME:TAG, with the name in lower case and no https:// or oci://")
	}
	return reference{repository: parts[1], tag: parts[2], digest: parts[3]}, nil
}

// version is what follows the repository and a colon. A runtime reads only the digest, if there is one.
func (r reference) version() string {
	tag := cmp.Or(r.tag, "latest")
	if r.digest == "" {
		return tag
	}
	return tag + "@" + r.digest
}

func (r reference) String() string { return r.repository + ":" + r.version() }
