# Runs a project's Playwright tests on a shared broker, so that the job installs no browser.
# Copy it to .github/workflows/, and set these in the repository's or the organisation's settings:
#   variable BROKER_ADDR       HOST:PORT of the broker, which the runner must be able to reach
#   variable BROKERCTL_URL     where you keep the linux_amd64 archive of `make dist`
#   variable BROKERCTL_SHA256  its checksum, from SHA256SUMS
#   secret   BROKER_TOKEN      a token with the role `worker`
name: Browser tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    # Pull requests from forks get no secrets.
    if: ${{ !github.event.pull_request.head.repo.fork }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          cache: npm
      - run: npm ci

      - name: Install brokerctl
        env:
          BROKERCTL_URL: ${{ vars.BROKERCTL_URL }}
          BROKERCTL_SHA256: ${{ vars.BROKERCTL_SHA256 }}
        run: |
          tools=$(mktemp -d)
          curl --fail --silent --show-error --location --output "$tools/archive.tar.gz" "$BROKERCTL_URL"
          echo "$BROKERCTL_SHA256  $tools/archive.tar.gz" | sha256sum --check --quiet
          tar -xzf "$tools/archive.tar.gz" -C "$tools" --strip-components 1
          echo "$tools" >>"$GITHUB_PATH"

      - name: Test
        env:
          BROKER_ADDR: ${{ vars.BROKER_ADDR }}
          BROKER_TOKEN: ${{ secrets.BROKER_TOKEN }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: brokerctl run -- npx playwright test --shard "$SHARD"
