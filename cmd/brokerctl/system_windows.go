package main

import (
	"io/fs"
	"os"
	"syscall"
)

var passedSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// sentByTerminal is always true, since a console sends its events to all its processes.
func sentByTerminal(os.Signal) bool { return true }

// copyOwner has nothing to do: a new file takes its folder's access list.
func copyOwner(*os.File, fs.FileInfo) error { return nil }
