#!/bin/sh
# Builds a release: an archive for each platform, and their checksums. It replaces an earlier release in the folder.
# Usage: dist.sh DIR VERSION OS/ARCH...
set -eu
mkdir -p "$1"
out=$(cd "$1" && pwd) version=$2
shift 2
cd "$(dirname "$0")/.."

case $version in
  '' | *[!A-Za-z0-9.+-]*) echo "\"$version\" is not a version such as v1.2.3" >&2 && exit 2 ;;
esac

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/archives"

for platform; do
  name=browserbroker_${version#v}_${platform%/*}_${platform#*/}
  echo "Building $name"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath -o "$stage/$name/" \
    -ldflags "-s -w -X $(go list -m)/internal/sys/version.release=$version" ./cmd/broker ./cmd/brokerctl
  cp -RL ./*.md docs deploy proto "$stage/$name/"
  case $platform in
    windows/*) (cd "$stage" && zip -qr "archives/$name.zip" "$name") ;;
    *) tar -C "$stage" --owner=0 --group=0 -czf "$stage/archives/$name.tar.gz" "$name" ;;
  esac
done

(cd "$stage/archives" && shasum -a 256 browserbroker_* >SHA256SUMS)
rm -f "$out"/browserbroker_*
mv "$stage"/archives/* "$out/"
