# A job that extends .browser-broker has brokerctl, and uploads the evidence of what failed. Its script runs the tests:
#   brokerctl run --evidence-dir browser-evidence -- npx playwright test
# Keep that command in the script. GitLab would expand a variable that holds it before any shell could quote its words.
# A job with a before_script of its own must begin that with `- !reference [.browser-broker, before_script]`.
#
# The job's image needs curl, sha256sum and tar. Set these CI/CD variables for the project or its group:
#   BROKER_ADDR        HOST:PORT of the broker
#   BROKER_TOKEN       a token with the role `worker`; mask it
#   BROKER_CA_FILE     the PEM certificate of a private authority that signed the broker's, as a variable of the type File
#   BROKERCTL_URL      where you keep the runner's .tar.gz archive of `make dist`
#   BROKERCTL_SHA256   its checksum, from SHA256SUMS
.browser-broker:
  variables:
    # Runners before 19.1 would otherwise report every exit code as 1.
    FF_USE_NEW_BASH_EVAL_STRATEGY: 'true'
  before_script:
    - |
      : "${BROKER_ADDR:?}" "${BROKERCTL_URL:?}" "${BROKERCTL_SHA256:?}"
      tools=$(mktemp -d)
      curl --fail --silent --show-error --location --globoff --output "$tools/archive.tar.gz" --url "$BROKERCTL_URL"
      found=$(sha256sum <"$tools/archive.tar.gz")
      if [ "${found%% *}" != "$BROKERCTL_SHA256" ]; then
        echo "The archive's checksum is ${found%% *}, which is not BROKERCTL_SHA256." >&2
        exit 1
      fi
      tar -xzf "$tools/archive.tar.gz" -C "$tools" --strip-components 1
      export PATH="$tools:$PATH"
  artifacts:
    when: always # a flaky test leaves evidence too
    paths: [browser-evidence]
  # 69 means that the broker was away or full, and no test has run.
  retry:
    max: 1
    exit_codes: 69
