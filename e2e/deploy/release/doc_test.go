// Package release has the tests of the ways to install the programs. `make test-deploy` runs them.
package release
