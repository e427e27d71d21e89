#!/bin/sh
# Installs the programs that a file lists from conda-forge into DIR/bin, unless they are there already. They are
# static or need only libc, so their dependencies are left out: the API server's would add a whole Kubernetes node.
# Usage: conda-tools.sh DIR FILE
set -eu
dir=$1 list=$2

if cmp -s "$list" "$dir/installed.txt"; then exit 0; fi
if ! command -v micromamba >/dev/null; then
  echo "micromamba is needed to install from conda-forge: $(grep -v '^#' "$list" | xargs)" >&2
  exit 1
fi

echo "Installing into $dir: $(grep -v '^#' "$list" | xargs)"
rm -rf "$dir"
micromamba create --yes --prefix "$dir" --override-channels --channel conda-forge --no-deps --file "$list" >/dev/null
cp "$list" "$dir/installed.txt"
