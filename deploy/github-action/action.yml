# Inputs reach the scripts only as variables, so none but the command is ever read by a shell.
name: Browser Broker
description: Runs a command with browsers from a Browser Broker, and uploads the evidence of what failed.

inputs:
  command:
    description: What to run, as a Bash script like that of a `run` step. Pass untrusted values to it in `env`.
    required: true
  addr:
    description: HOST:PORT of the broker.
    required: true
  token:
    description: A token with the role `worker`.
  ca:
    description: The PEM certificate of a private authority that signed the broker's.
  brokerctl-url:
    description: Where you keep the runner's .tar.gz archive of `make dist`.
    required: true
  brokerctl-sha256:
    description: Its checksum, from SHA256SUMS.
    required: true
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
        URL: ${{ inputs.brokerctl-url }}
        SHA256: ${{ inputs.brokerctl-sha256 }}
      run: |
        dir=$(mktemp -d "$RUNNER_TEMP/brokerctl.XXXXXX")
        curl --fail --silent --show-error --location --globoff --output "$dir/archive.tar.gz" --url "${URL:?the input brokerctl-url is empty}"
        found=$(shasum -a 256 <"$dir/archive.tar.gz")
        if [ "${found%% *}" != "$SHA256" ]; then
          echo "The archive's checksum is ${found%% *}, which is not the input brokerctl-sha256." >&2
          exit 1
        fi
        tar -xzf "$dir/archive.tar.gz" -C "$dir" --strip-components 1
        echo "$dir" >>"$GITHUB_PATH"
        echo "dir=$dir" >>"$GITHUB_OUTPUT"

    - name: Run the job
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BROKER_ADDR: ${{ inputs.addr }}
        BROKER_TOKEN: ${{ inputs.token }}
        BROKERCTL_CA: ${{ inputs.ca }}
        BROKERCTL_COMMAND: ${{ inputs.command }}
        BROKERCTL_OPTIONS: ${{ inputs.options }}
        BROKERCTL_DIR: ${{ steps.get.outputs.dir }}
      run: |
        : "${BROKER_ADDR:?the input addr is empty}" "${BROKERCTL_COMMAND:?the input command is empty}"
        if [ -n "$BROKERCTL_CA" ]; then
          export BROKER_CA_FILE=$BROKERCTL_DIR/ca.crt
          printf '%s\n' "$BROKERCTL_CA" >"$BROKER_CA_FILE"
        fi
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
