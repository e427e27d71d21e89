// Package deploy has the tests of the Helm chart and the monitoring files. `make test-deploy` runs them, as root.
//
// They install the chart on a real API server. No kubelet runs, so they read each pod back from the server and start
// it themselves, with bubblewrap. All of it happens in a network namespace of their own.
package deploy
