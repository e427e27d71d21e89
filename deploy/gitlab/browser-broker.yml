# A job that extends .browser-broker runs BROKERCTL_COMMAND with browsers from a Browser Broker, and uploads the evidence
# of what failed. Its image needs curl, sha256sum and tar. Set these CI/CD variables for the project or its group:
#   BROKER_ADDR        HOST:PORT of the broker
#   BROKER_TOKEN       a token with the role `worker`; mask it
#   BROKER_CA_FILE     the PEM certificate of a private authority that signed the broker's, as a variable of the type File
#   BROKERCTL_URL      where you keep the runner's .tar.gz archive of `make dist`
#   BROKERCTL_SHA256   its checksum, from SHA256SUMS
# And these in the job:
#   BROKERCTL_COMMAND  what to run, as a shell script. No other variable is read by a shell.
#   BROKERCTL_OPTIONS  options of `brokerctl run`, one on each line, such as --slots=2
.browser-broker:
  script:
    - |
      : "${BROKER_ADDR:?}" "${BROKERCTL_URL:?}" "${BROKERCTL_SHA256:?}" "${BROKERCTL_COMMAND:?}"
      tools=$(mktemp -d)
      curl --fail --silent --show-error --location --globoff --output "$tools/archive.tar.gz" --url "$BROKERCTL_URL"
      found=$(sha256sum <"$tools/archive.tar.gz")
      if [ "${found%% *}" != "$BROKERCTL_SHA256" ]; then
        echo "The archive's checksum is ${found%% *}, which is not BROKERCTL_SHA256." >&2
        exit 1
      fi
      tar -xzf "$tools/archive.tar.gz" -C "$tools" --strip-components 1
      export PATH="$tools:$PATH"
    - |
      set -- "--evidence-dir=$CI_PROJECT_DIR/browser-evidence"
      printf '%s\n' "${BROKERCTL_OPTIONS:-}" >"$tools/options"
      while read -r option; do
        case $option in
          --?*) set -- "$@" "$option" ;;
          ?*) echo "Each line of BROKERCTL_OPTIONS must be one option, as in --slots=2." >&2 && exit 2 ;;
        esac
      done <"$tools/options"
      brokerctl run "$@" -- sh -ec "$BROKERCTL_COMMAND"
  artifacts:
    when: always # a flaky test leaves evidence too
    paths: [browser-evidence]
  # 69 means that the broker was away or full, and no test has run.
  retry:
    max: 1
    exit_codes: 69
