#!/bin/sh
# Usage: window.sh TITLE COMMAND... Runs a command until it has opened a window.
title=$1
shift
setsid "$@" &
xdotool search --sync --name "$title" >/dev/null && echo "result $title"
kill -INT -$!
wait $! || true
