# A job that extends .browser-broker has brokerctl, and uploads the evidence of what failed. Its script runs the tests:
#   brokerctl run --evidence-dir browser-evidence -- npx playwright test
# Keep that command in the script. GitLab would expand a variable that holds it before any shell could quote its words.
# A job with a before_script of its own must begin that with `- !reference [.browser-broker, before_script]`.
#
# The job's image needs curl and sha256sum. Set these CI/CD variables for the project or its group:
#   BROKER_ADDR        the URL of the broker's web page, such as https://browsers.example.com
#   BROKER_TOKEN       a token with the role `worker`; mask it
#   BROKER_CA_FILE     the PEM certificate of a private authority that signed the broker's, as a variable of the type File
.browser-broker:
  variables:
    # Runners before 19.1 would otherwise report every exit code as 1.
    FF_USE_NEW_BASH_EVAL_STRATEGY: 'true'
  before_script:
    - |
      case ${BROKER_ADDR:-} in
        http://* | https://*) ;;
        *) echo "BROKER_ADDR must be the URL of the broker's web page." >&2 && exit 2 ;;
      esac
      tools=$(mktemp -d)
      get() { curl -fsS --globoff ${BROKER_CA_FILE:+--cacert "$BROKER_CA_FILE"} --url "${BROKER_ADDR%/}/$1" -o "$tools/$2"; }
      { get install install.sh && get install/address address; } || exit 69
      sh "$tools/install.sh" "$tools"
      BROKER_ADDR=$(cat "$tools/address")
      export BROKER_ADDR
      export PATH="$tools:$PATH"
  artifacts:
    when: always # a flaky test leaves evidence too
    paths: [browser-evidence]
  # 69 means that the broker was away or full, and no test has run.
  retry:
    max: 1
    exit_codes: 69
