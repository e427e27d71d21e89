package main

import (
	"os"
	"syscall"
)

var passedSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// sentByTerminal is always true, since a console sends its events to all its processes.
func sentByTerminal(os.Signal) bool { return true }
