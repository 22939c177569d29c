#!/usr/bin/env bash
# Fails if an exported Go name of the release changed incompatibly.
# Packages under internal, cmd and test are no API. Needs the git history.
set -euo pipefail
export CGO_ENABLED=0 GOFLAGS="${GOFLAGS:-} -trimpath"

release=7a4730b
apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

GOBIN=$work go install "$apidiff"
mkdir "$work/release"
git archive "$release" | tar -x -C "$work/release"

packages=$(cd "$work/release" && go list ./... | grep -Ev '/(internal|cmd|test)(/|$)')
status=0
for package in $packages; do
	(cd "$work/release" && "$work/apidiff" -w "$work/api" "$package")
	# apidiff exits 0 whatever it finds: its output is the result.
	changes=$("$work/apidiff" -incompatible "$work/api" "$package")
	if [ -n "$changes" ]; then
		printf '%s is incompatible with release %s:\n%s\n' "$package" "$release" "$changes" >&2
		status=1
	fi
done
[ "$status" != 0 ] || echo "The exported Go names of release $release still hold."
exit "$status"
