#!/bin/sh
# Prints the checkout's version: its release tag, or the last one with the commit after it.
git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null ||
  echo "v0.0.0-$(git describe --always --exclude '*' --dirty 2>/dev/null || echo unknown)"
