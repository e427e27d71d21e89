#!/bin/sh
# Generates the Python client from proto/ into a folder. It needs the grpcio-tools package.
# Usage: generate.sh DIR   (PYTHON names the interpreter; python3 by default)
set -eu
out=${1:?usage: generate.sh DIR}
proto=$(dirname "$0")/../../proto
mkdir -p "$out"
"${PYTHON:-python3}" -m grpc_tools.protoc --proto_path="$proto" \
  --python_out="$out" --pyi_out="$out" --grpc_python_out="$out" "$proto"/browserbroker/v1/*.proto
