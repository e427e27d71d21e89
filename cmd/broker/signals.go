package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// stops are ended by the first, the second and the third signal.
type stops struct{ drain, now, hurry context.Context }

func listenForStops() (s stops, stopListening func()) {
	signals := make(chan os.Signal, 3)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed log pipe must not kill the broker and its leases. Unlike Ignore, this is not inherited by the browser.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var steps [3]context.CancelFunc
	s.drain, steps[0] = context.WithCancel(context.Background())
	s.now, steps[1] = context.WithCancel(context.Background())
	s.hurry, steps[2] = context.WithCancel(context.Background())
	go func() {
		for _, step := range steps {
			<-signals
			step()
		}
	}()
	return s, func() {
		signal.Stop(signals)
		close(signals)
		<-s.hurry.Done()
	}
}
