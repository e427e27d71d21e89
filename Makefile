# Each target installs what it needs: Go tools and Python into .tools/, Node.js packages into node_modules/,
# and browsers from the system's packages.

# Go tools, pinned here so that they stay out of go.mod. To add one, add its name and its PACKAGE@VERSION.
GO_TOOLS := protoc-gen-go protoc-gen-go-grpc
protoc-gen-go := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
protoc-gen-go-grpc := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2

# Programs that the tests run. scripts/system-packages.txt says which package has each.
TEST_PROGRAMS := cc chromium chromium-headless-shell xvfb ip unshare chromedriver firefox curl ffmpeg xdotool nginx certutil fc-list
DEPLOY_PROGRAMS := cc chromium-headless-shell ip unshare bubblewrap prometheus systemd curl shasum

# Tests that `make test` leaves out, and the linters do not.
TAGS := deploy,soak,tools

# What `make test` runs, as in: make test PACKAGES=./e2e/scope TESTFLAGS='-v -run Popups'
PACKAGES ?= ./...
TESTFLAGS ?=
BENCHFLAGS ?=

# What `make dist` builds, and where it puts it.
VERSION ?= $(shell scripts/version.sh)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST ?= dist

TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/drivers/bin:$(TOOLS)/lint/bin:$(TOOLS)/bin:$(CURDIR)/node_modules/.bin:$(PATH)
# Its cache holds paths, so results from another checkout would escape the exclusions.
export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache
PYTHON_BIN := $(TOOLS)/python/bin

.PHONY: build test test-deploy test-chromedp test-tools test-differential soak soak-browsers soak-simulated bench bench-files bench-distance bench-neighbour demo lint lint-go lint-proto lint-js lint-python generate check-generated \
	breaking dist cross clean node-packages python geckodriver golangci-lint $(GO_TOOLS)

build:
	go build -o bin/ ./cmd/broker ./cmd/brokerctl

define race-test
go build -race -o '$(TOOLS)/race/' ./cmd/broker ./cmd/brokerctl
E2E_BIN_DIR='$(TOOLS)/race' go test -race -count=1 -timeout 15m $(TESTFLAGS)
endef

test: node-packages python geckodriver
	@scripts/system-packages.sh $(TEST_PROGRAMS)
	$(race-test) $(PACKAGES)

# The chart, the monitoring files and the release archives. It needs root and micromamba.
test-deploy: node-packages
	@scripts/system-packages.sh $(DEPLOY_PROGRAMS)
	@scripts/conda-tools.sh '$(TOOLS)/deploy' scripts/deploy-tools.txt
	$(race-test) -tags deploy ./e2e/deploy/...

# chromedp's own tests, on a local browser and on the stand-in.
test-chromedp: build
	@scripts/system-packages.sh chromium-headless-shell ip unshare
	e2e/parity/chromedp-suite.sh

# Many tools on their own defaults, on local browsers and through a broker. It needs root and micromamba.
test-tools: build
	@scripts/system-packages.sh chromium chromium-headless-shell chromedriver ip unshare xvfb xauth xdotool
	@scripts/client-tools.sh '$(TOOLS)/clients'
	E2E_BIN_DIR='$(CURDIR)/bin' E2E_PATIENCE=3m go test -tags tools -count=1 -timeout 30m $(TESTFLAGS) ./e2e/tools

# Random sequences of actions, on a local browser and on a lease. A few run with Playwright 1.62 too.
test-differential: build node-packages
	@scripts/system-packages.sh chromium chromium-headless-shell ip unshare
	E2E_BIN_DIR='$(CURDIR)/bin' E2E_PATIENCE=3m go test -count=1 -timeout 60m -v -run Random ./e2e/differential -sequences 2000
	E2E_BIN_DIR='$(CURDIR)/bin' go test -count=1 -run 'Random|WhatAPageSees' ./e2e/differential -playwright playwright-core-firefox

soak: soak-browsers soak-simulated

soak-simulated:
	GOGC=400 go test -count=1 -timeout 60m -run Simulation ./broker/scope -leases 1000000

soak-browsers: build node-packages geckodriver
	@scripts/system-packages.sh chromium chromium-headless-shell chromedriver firefox
	E2E_BIN_DIR='$(CURDIR)/bin' go test -tags soak -count=1 -timeout 60m -v ./e2e/soak

bench: build node-packages
	@scripts/system-packages.sh any-browser chromium chromedriver
	@cd bench/testdata && { npm ls >/dev/null 2>&1 || npm install --no-package-lock --no-audit --no-fund --loglevel error; }
	go run ./bench $(BENCHFLAGS)

bench-files: build
	@scripts/system-packages.sh any-browser
	E2E_BIN_DIR='$(CURDIR)/bin' go test -run '^$$' -bench Download -benchtime 1x ./e2e/files

bench-distance: build
	@scripts/system-packages.sh any-browser ip unshare
	E2E_BIN_DIR='$(CURDIR)/bin' go test -run '^$$' -bench Distance -benchtime 11x ./e2e/tunnel

bench-neighbour: build
	@scripts/system-packages.sh any-browser
	E2E_BIN_DIR='$(CURDIR)/bin' go test -run '^$$' -bench Neighbour -benchtime 1x ./e2e/safety

demo: build node-packages
	@scripts/system-packages.sh any-browser
	@node examples/demo/demo.js

lint: lint-go lint-proto lint-js lint-python

# golangci-lint also checks formatting, with gofmt.
lint-go: golangci-lint
	go vet -tags $(TAGS) ./...
	golangci-lint run --build-tags $(TAGS)

lint-proto: node-packages
	buf lint
	buf format --diff --exit-code

lint-js: node-packages
	eslint --max-warnings 0 .
	proto-loader-gen-types --defaults --oneofs --enums String --longs Number --grpcLib @grpc/grpc-js \
		--includeDirs proto --outDir '$(TOOLS)/types/node' -- browserbroker/v1/lease_service.proto
	tsc
	tsc --project internal/feature/extension

lint-python: python
	'$(PYTHON_BIN)/ruff' check
	'$(PYTHON_BIN)/ruff' format --check
	PYTHON='$(PYTHON_BIN)/python' examples/grpc-python/generate.sh '$(TOOLS)/types/python'
	'$(PYTHON_BIN)/mypy'

generate: node-packages protoc-gen-go protoc-gen-go-grpc
	buf generate
	UPDATE_DOCS=1 go test -count=1 -run Reference ./cmd/... ./broker/metrics

check-generated: node-packages protoc-gen-go protoc-gen-go-grpc
	@rm -rf '$(TOOLS)/generated'
	buf generate --output '$(TOOLS)/generated'
	@diff -ru gen '$(TOOLS)/generated/gen' || { echo 'gen/ is out of date. Run: make generate' >&2; exit 1; }
	go mod tidy -diff

# AGAINST is a revision. By default it is the last release, or else the main branch.
breaking: node-packages
	scripts/proto-breaking.sh $(AGAINST)

dist:
	@scripts/system-packages.sh shasum $(if $(filter windows/%,$(PLATFORMS)),zip)
	scripts/dist.sh '$(DIST)' '$(VERSION)' $(PLATFORMS)

# One archive for each other system shows that the code builds there.
cross:
	@$(MAKE) --no-print-directory dist DIST='$(TOOLS)/cross' PLATFORMS='darwin/arm64 windows/amd64'

clean:
	rm -rf bin dist .tools node_modules

node-packages:
	@npm ls >/dev/null 2>&1 || { echo 'Installing Node.js packages into node_modules/'; npm ci --no-audit --no-fund; }

python:
	@scripts/python-env.sh '$(TOOLS)/python'

# Debian does not package it.
geckodriver:
	@command -v geckodriver >/dev/null || scripts/conda-tools.sh '$(TOOLS)/drivers' scripts/driver-tools.txt

# conda-forge has it ready, and building it takes two minutes.
golangci-lint:
	@if command -v micromamba >/dev/null; then scripts/conda-tools.sh '$(TOOLS)/lint' scripts/lint-tools.txt; else \
		scripts/go-tool.sh '$(TOOLS)/bin' "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$$(cut -d= -f2 scripts/lint-tools.txt)"; fi

$(GO_TOOLS):
	@scripts/go-tool.sh '$(TOOLS)/bin' $($@)
