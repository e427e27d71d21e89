#!/usr/bin/env bash
# Runs chromedp's own tests on a local headless shell and on the stand-in, and fails if one passes only locally.
# Usage, from the repository's root after `make build`: e2e/parity/chromedp-suite.sh [TEST-PATTERN]
# Logs stay in .tools/chromedp-suite/.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
bin=${E2E_BIN_DIR:-$PWD/bin}
work=$PWD/.tools/chromedp-suite
module=github.com/chromedp/chromedp
packages=(. remote)
# It opens a public site.
leave_out='^ExampleFullScreenshot$'

if [[ ${1:-} != --inside ]]; then
  rm -rf "$work"
  mkdir -p "$work"
  cp -R "$(go list -m -f '{{.Dir}}' $module)" "$work/source"
  chmod -R u+w "$work/source"
  for package in "${packages[@]}"; do
    go test -c -o "$work/source/$package/suite.test" "$module/$package"
  done
  # A network of its own keeps the tests' fixed ports apart from this machine's, and all their traffic on loopback.
  # The browsers that some tests leave running end with the process namespace.
  namespaces=(--net --pid --mount-proc --kill-child)
  [[ $EUID == 0 ]] || namespaces+=(--map-root-user)
  exec unshare "${namespaces[@]}" "$0" --inside "${1:-.}"
fi
pattern=$2
PATH=$PATH:/usr/sbin:/sbin ip link set lo up

# suite NAME COMMAND... runs each package's tests behind COMMAND, and lists their results in NAME.results.
suite() {
  local name=$1 package
  shift
  for package in "${packages[@]}"; do
    (cd "$work/source/$package" && "$@" ./suite.test -test.v -test.timeout 10m -test.parallel 2 \
      -test.run "$pattern" -test.skip "$leave_out") >>"$work/$name.log" 2>&1 || true
  done
  sed -nE 's/^ *--- (PASS|FAIL|SKIP): ([^ ]+).*/\1 \2/p' "$work/$name.log" | sort -u >"$work/$name.results"
  echo "$name: $(cut -d' ' -f1 "$work/$name.results" | uniq -c | xargs)"
}

passed() { sed -n 's/^PASS //p' "$work/$1.results" | sort; }

shell=$(command -v chromium-headless-shell chrome-headless-shell | head -n 1) || [[ -n $shell ]]
suite direct env CHROMEDP_TEST_RUNNER="$shell"

"$bin/broker" --browser-path "$shell" --allow-file-urls --state-dir "$work/state" 2>"$work/broker.log" &
broker=$!
trap 'kill $broker; wait $broker' EXIT
until "$bin/brokerctl" --addr 127.0.0.1:7070 status >/dev/null 2>&1; do
  kill -0 $broker
  sleep 0.2
done
suite stand-in "$bin/brokerctl" --addr 127.0.0.1:7070 run --

[[ -n $(passed direct) ]] || { echo "No test passed directly: see $work/direct.log" >&2; exit 1; }
launching=$(sed -E '/^(#|$)/d; s/ .*//' "$here/chromedp-launching.txt" | paste -sd'|')
comm -23 <(passed direct) <(passed stand-in) >"$work/differences"
echo "Tests of process launching that differ: $(grep -E "^($launching)(/|$)" "$work/differences" | xargs)"
if grep -vE "^($launching)(/|$)" "$work/differences"; then
  echo "The tests above pass directly but not on the stand-in: see $work/stand-in.log" >&2
  exit 1
fi
echo 'All other tests that pass directly pass on the stand-in.'
