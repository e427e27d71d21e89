#!/bin/sh
# Installs a Go tool into a folder, unless that version is there already.
# Usage: go-tool.sh DIR PACKAGE@VERSION
set -eu
dir=$1 package=${2%@*} version=${2#*@}
tool=$dir/${package##*/}

installed=$(go version -m "$tool" 2>/dev/null | awk '$1 == "mod" { print $3 }')
if [ "$installed" != "$version" ]; then
  echo "Installing $2 into $dir"
  GOBIN=$dir go install "$2"
fi
