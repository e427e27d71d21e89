#!/bin/sh
# Makes a Python environment with the packages of python-requirements.txt, unless it is current. It uses micromamba
# where there is one, and otherwise pip.
# Usage: python-env.sh DIR
set -eu
dir=$1 here=$(dirname "$0")
requirements=$here/python-requirements.txt

if cmp -s "$requirements" "$dir/requirements.txt"; then exit 0; fi

echo "Installing Python packages into $dir: $(grep -v '^#' "$requirements" | xargs)"
rm -rf "$dir"
if command -v micromamba >/dev/null; then
  micromamba create --yes --prefix "$dir" --override-channels --channel conda-forge --file "$requirements" >/dev/null
else
  "$here/system-packages.sh" python3
  python3 -m venv "$dir" || {
    echo 'Python cannot make a virtual environment. On Debian, run: sudo apt-get install python3-venv' >&2
    exit 1
  }
  "$dir/bin/pip" install --quiet --requirement "$requirements"
fi
cp "$requirements" "$dir/requirements.txt"
