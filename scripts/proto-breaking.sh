#!/bin/sh
# Fails if proto/ would break a client of the last release or, before the first release, of the main branch.
# Usage: proto-breaking.sh [REVISION]
set -eu

baseline() {
  git describe --tags --match 'v[0-9]*' --abbrev=0 --exclude "$(git tag --points-at HEAD | head -n 1)" 2>/dev/null ||
    git merge-base HEAD origin/main 2>/dev/null ||
    git merge-base HEAD main 2>/dev/null
}

if ! against=${1:-$(baseline)} || [ -z "$against" ]; then
  echo 'No release tag and no main branch to compare the API with. In a shallow clone, run: git fetch --unshallow'
  exit 0
fi

old=$(mktemp -d)
trap 'rm -rf "$old"' EXIT
git archive --output "$old/api.tar" "$against" buf.yaml proto
echo "Comparing the API with $against"
buf breaking --against "$old/api.tar"
