//go:build !linux

package confine

import "errors"

// Supported says why this system cannot confine a command.
func Supported() error { return errors.New("it takes Linux") }

func (Policy) exec([]string) error { return Supported() }

// Guards lists those that this system has.
func Guards() []Guard { return nil }
