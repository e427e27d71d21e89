#!/bin/sh
# Installs what `make test-tools` runs into DIR, unless it is there already. No tool downloads a browser.
# Usage: client-tools.sh DIR
set -eu
dir=$1 list=$(dirname "$0")/../e2e/tools/testdata/package.json

if cmp -s "$list" "$dir/installed.json"; then exit 0; fi
echo "Installing browser tools into $dir"
[ -d "$dir/conda" ] || micromamba create --yes --prefix "$dir/conda" --override-channels --channel conda-forge \
  nodejs=24 pytest-playwright=0.7.2 selenium=4.51.0 >/dev/null
cp "$list" "$dir/package.json"
(cd "$dir" && PATH=$dir/conda/bin:$PATH npm install --ignore-scripts --legacy-peer-deps --no-audit --no-fund --loglevel error)
cp "$list" "$dir/installed.json"
