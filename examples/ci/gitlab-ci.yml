# Runs a project's Playwright tests on a shared broker, so that the job installs no browser.
# Copy it into .gitlab-ci.yml, copy deploy/gitlab/browser-broker.yml to ci/, and set the variables which that lists.
# A broker with a private authority needs BROKER_CA_FILE among them.
include:
  - local: ci/browser-broker.yml

browser-tests:
  extends: .browser-broker
  image: node:22
  parallel: 4
  interruptible: true
  timeout: 30m
  script:
    - npm ci
    - npx playwright install ffmpeg # Playwright's own videos are encoded on the runner
    - >-
      brokerctl run --slots 2 --evidence-dir browser-evidence --
      npx playwright test --workers 2 --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL"
