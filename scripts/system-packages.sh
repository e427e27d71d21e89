#!/bin/sh
# Installs those of the named programs that are missing, from Debian's packages. Where it cannot, it prints the
# command to run and fails.
# Usage: system-packages.sh NAME...   (the names are in system-packages.txt)
set -eu
table=$(dirname "$0")/system-packages.txt

column() { awk -v name="$1" -v n="$2" '$1 == name { print $n }' "$table"; }

present() {
  for candidate in $(column "$1" 2 | tr , ' '); do
    if command -v "$candidate" >/dev/null; then return 0; fi
  done
  return 1
}

missing='' debian='' homebrew=''
for name; do
  [ -n "$(column "$name" 1)" ] || { echo "$name is not listed in $table" >&2; exit 2; }
  if ! present "$name"; then
    missing="$missing $name" debian="$debian $(column "$name" 3)" homebrew="$homebrew $(column "$name" 4)"
  fi
done
[ -n "$missing" ] || exit 0

give_up() {
  printf 'Missing:%s. %s\n' "$missing" "$1" >&2
  exit 1
}

if ! command -v apt-get >/dev/null; then
  case $homebrew in
    *' -'*) ;;
    *) if command -v brew >/dev/null; then give_up "Run: brew install$homebrew"; fi ;;
  esac
  give_up "Install your system's equivalent of these Debian packages:$debian"
fi

advice="Run: sudo apt-get update && sudo apt-get install$debian"
sudo=''
if [ "$(id -u)" != 0 ]; then
  sudo -n true 2>/dev/null || give_up "$advice"
  sudo='sudo -n'
fi

echo "Installing system packages:$debian"
$sudo apt-get update -qq || give_up "$advice"
# shellcheck disable=SC2086 # one word for each package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $debian >/dev/null ||
  give_up "$advice"
