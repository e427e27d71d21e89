# Runs a project's Playwright tests on a shared broker, so that the job installs no browser.
# Copy it to .github/workflows/, copy deploy/github-action to .github/actions/browser-broker, and set these in the
# repository's or the organisation's settings:
#   variable BROKER_ADDR       the URL of the broker's web page, which the runner must be able to reach
#   variable BROKER_CA         for a private authority only: its PEM certificate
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
      - run: npx playwright install ffmpeg # Playwright's own videos are encoded on the runner

      - uses: ./.github/actions/browser-broker
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        with:
          command: npx playwright test --workers 2 --shard "$SHARD"
          options: --slots=2
          addr: ${{ vars.BROKER_ADDR }}
          token: ${{ secrets.BROKER_TOKEN }}
          ca: ${{ vars.BROKER_CA }}
