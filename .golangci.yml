version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - lll
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard: # imports run one way: cmd, feature, observe, broker, wire, devtools, sys
      rules:
        observe:
          files: ['**/internal/observe/**', '!$test']
          deny:
            - {pkg: github.com/browserbroker/browserbroker/internal/feature, desc: features build on it}
        broker:
          files: ['${base-path}/broker/**', '!$test']
          deny:
            - {pkg: github.com/browserbroker/browserbroker/internal/feature, desc: it builds on the way of a lease}
            - {pkg: github.com/browserbroker/browserbroker/internal/observe, desc: it builds on the way of a lease}
        sessions:
          files: ['${base-path}/broker/sessions/**', '!$test']
          deny:
            - {pkg: github.com/browserbroker/browserbroker/gen, desc: sessions knows neither gRPC nor CDP}
            - {pkg: github.com/browserbroker/browserbroker/broker/cdp, desc: sessions knows neither gRPC nor CDP}
            - {pkg: github.com/browserbroker/browserbroker/broker/scope, desc: sessions knows neither gRPC nor CDP}
            - {pkg: github.com/browserbroker/browserbroker/broker/pool, desc: sessions knows neither gRPC nor CDP}
            - {pkg: github.com/browserbroker/browserbroker/broker/server, desc: sessions knows neither gRPC nor CDP}
        worker:
          files: ['${base-path}/client/**', '**/internal/wire/**', '!$test']
          deny:
            - {pkg: github.com/browserbroker/browserbroker/broker, desc: workers need nothing of the broker}
            - {pkg: github.com/browserbroker/browserbroker/internal/feature, desc: workers need nothing of the broker}
            - {pkg: github.com/browserbroker/browserbroker/internal/observe, desc: workers need nothing of the broker}
        base:
          files: ['${base-path}/devtools/**', '**/internal/sys/**', '!$test']
          deny:
            - {pkg: github.com/browserbroker/browserbroker/broker, desc: it builds on this package}
            - {pkg: github.com/browserbroker/browserbroker/client, desc: it builds on this package}
            - {pkg: github.com/browserbroker/browserbroker/internal/feature, desc: it builds on this package}
            - {pkg: github.com/browserbroker/browserbroker/internal/observe, desc: it builds on this package}
            - {pkg: github.com/browserbroker/browserbroker/internal/wire, desc: it builds on this package}
        product:
          files: ['$all', '!$test', '!**/internal/testkit/**', '!**/bench/**']
          deny:
            - {pkg: github.com/browserbroker/browserbroker/internal/testkit, desc: it is for tests}
    lll:
      line-length: 120
    misspell:
      mode: restricted # comments only: protocols spell as they like
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    paths:
      - node_modules

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
