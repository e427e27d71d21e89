#!/bin/sh
# Installs the brokerctl of this broker into a folder.
# Usage: curl -fsS BROKER/install | sh -s -- DIR

# In a function, so that half a download of this script does nothing.
install_brokerctl() {
  set -eu
  dir=${1:?name a folder, as in: sh -s -- ~/.local/bin}
  base=@BASE@
  name=brokerctl

  system=$(uname -s | tr '[:upper:]' '[:lower:]')
  case $system in
    mingw* | msys* | cygwin*) system=windows name=brokerctl.exe ;;
  esac
  case $(uname -m) in
    x86_64 | amd64) platform=$system-amd64 ;;
    aarch64 | arm64) platform=$system-arm64 ;;
    *) platform=$system-$(uname -m) ;;
  esac
  case $platform in
@DIGESTS@
    *) echo "This broker has no brokerctl for $platform. Its operator can put brokerctl-$platform beside it." >&2 && exit 1 ;;
  esac

  mkdir -p -- "$dir"
  part=$(mktemp -- "$dir/.brokerctl.XXXXXX")
  trap 'rm -f -- "$part"' EXIT
  curl --fail --silent --show-error --globoff ${BROKER_CA_FILE:+--cacert "$BROKER_CA_FILE"} \
    ${BROKER_CLIENT_CERT:+--cert "$BROKER_CLIENT_CERT"} ${BROKER_CLIENT_KEY:+--key "$BROKER_CLIENT_KEY"} \
    --url "$base/install/brokerctl-$platform" >"$part"
  if command -v sha256sum >/dev/null; then found=$(sha256sum <"$part"); else found=$(shasum -a 256 <"$part"); fi
  if [ "${found%% *}" != "$digest" ]; then
    echo "The download has the checksum ${found%% *}, and should have $digest. Nothing was installed." >&2
    exit 1
  fi
  chmod 755 "$part"
  mv -f -- "$part" "$dir/$name"
  echo "Installed $dir/$name"
}

install_brokerctl "$@"
