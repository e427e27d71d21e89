# Inputs reach the scripts only as variables, so none but the command is ever read by a shell.
name: Browser Broker
description: Runs a command with browsers from a Browser Broker, and uploads the evidence of what failed.

inputs:
  command:
    description: What to run, as a Bash script like that of a `run` step. Pass untrusted values to it in `env`.
    required: true
  addr:
    description: The URL of the broker's web page, such as https://browsers.example.com.
    required: true
  token:
    description: A token with the role `worker`.
  ca:
    description: The PEM certificate of a private authority that signed the broker's.
  options:
    description: Options of `brokerctl run`, one on each line, such as --slots=2.
  working-directory:
    description: Where to run the command.
    default: .
  artifact-name:
    description: The name of the uploaded evidence, which must be unique in the workflow's run.
    default: evidence-${{ github.job }}-${{ strategy.job-index }}-${{ github.run_attempt }}

runs:
  using: composite
  steps:
    - id: get
      name: Get brokerctl
      shell: bash
      env:
        URL: ${{ inputs.addr }}
        CA: ${{ inputs.ca }}
      run: |
        dir=$(mktemp -d "$RUNNER_TEMP/brokerctl.XXXXXX")
        if [ -n "$CA" ]; then
          export BROKER_CA_FILE=$dir/ca.crt
          printf '%s\n' "$CA" >"$BROKER_CA_FILE"
        fi
        case $URL in
          http://* | https://*) ;;
          *) echo "The input addr must be the URL of the broker's web page." >&2 && exit 2 ;;
        esac
        get() { curl -fsS --globoff ${BROKER_CA_FILE:+--cacert "$BROKER_CA_FILE"} --url "${URL%/}/$1" -o "$dir/$2"; }
        # 69 is what brokerctl exits with when there is no broker.
        { get install install.sh && get install/address address; } || exit 69
        sh "$dir/install.sh" "$dir"
        echo "$dir" >>"$GITHUB_PATH"
        echo "dir=$dir" >>"$GITHUB_OUTPUT"

    - name: Run the job
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BROKER_TOKEN: ${{ inputs.token }}
        BROKERCTL_COMMAND: ${{ inputs.command }}
        BROKERCTL_OPTIONS: ${{ inputs.options }}
        BROKERCTL_DIR: ${{ steps.get.outputs.dir }}
      run: |
        : "${BROKERCTL_COMMAND:?the input command is empty}"
        BROKER_ADDR=$(cat "$BROKERCTL_DIR/address")
        export BROKER_ADDR
        if [ -e "$BROKERCTL_DIR/ca.crt" ]; then export BROKER_CA_FILE=$BROKERCTL_DIR/ca.crt; fi
        options=("--evidence-dir=$BROKERCTL_DIR/evidence")
        while read -r option; do
          case $option in
            --?*) options+=("$option") ;;
            ?*) echo "Each line of the input options must be one option, as in --slots=2." >&2 && exit 2 ;;
          esac
        done <<<"$BROKERCTL_OPTIONS"
        exec brokerctl run "${options[@]}" -- bash -eo pipefail -c "$BROKERCTL_COMMAND"

    # Also after a job that passed, since a flaky test leaves evidence.
    - name: Upload the evidence
      if: ${{ !cancelled() && steps.get.outcome == 'success' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.get.outputs.dir }}/evidence
        if-no-files-found: ignore
