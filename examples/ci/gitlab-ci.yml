# Runs a project's Playwright tests on a shared broker, so that the job installs no browser.
# Copy it into .gitlab-ci.yml, and set these CI/CD variables for the project or its group:
#   BROKER_ADDR       HOST:PORT of the broker, which the runner must be able to reach
#   BROKER_TOKEN      a token with the role `worker`; mask it
#   BROKER_CA_FILE    for a private CA only: its certificate, as a variable of the type File
#   BROKERCTL_URL     where you keep the linux_amd64 archive of `make dist`
#   BROKERCTL_SHA256  its checksum, from SHA256SUMS
browser-tests:
  image: node:22
  parallel: 4
  interruptible: true
  timeout: 30m
  before_script:
    - tools=$(mktemp -d)
    - curl --fail --silent --show-error --location --output "$tools/archive.tar.gz" "$BROKERCTL_URL"
    - echo "$BROKERCTL_SHA256  $tools/archive.tar.gz" | sha256sum --check --quiet
    - tar -xzf "$tools/archive.tar.gz" -C "$tools" --strip-components 1
    - export PATH="$tools:$PATH"
    - npm ci
  script:
    - brokerctl run -- npx playwright test --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL"
