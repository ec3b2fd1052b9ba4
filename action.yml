name: CSI conformance
description: Check that a CSI attacher or driver detaches volumes safely. Needs a Linux runner.

inputs:
  suite:
    description: attacher, driver, pair or orchestrator.
    default: attacher
  command:
    description: The attacher's command line.
    default: ""
  image:
    description: The attacher's image, archive or OCI folder. Its entry point runs unconfined.
    default: ""
  endpoint:
    description: The driver's endpoint, for the driver and pair suites.
    default: ""
  profile:
    description: Which rules are required (baseline, proposed or strict).
    default: proposed
  kubernetes:
    description: The control plane's version. Quote it, or YAML turns 1.30 into 1.3.
    default: "1.34"
  known-failures:
    description: A YAML file, from `rule` or `rule/case` to a reason.
    default: ""
  require-complete:
    description: Fail if a required rule was not tested in full (true or false).
    default: "true"
  report-dir:
    description: Where the report goes.
    default: csi-report
  args:
    description: More arguments, one a line, such as `--time-scale=2`. No shell reads them.
    default: ""
  python-version:
    description: The Python that runs the suite. The job's own Python is left as it is.
    default: "3.12"

outputs:
  verdict:
    description: conformant, partial, nonconformant or inconclusive. Empty if there was none.
    value: ${{ steps.run.outputs.verdict }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      name: Install csi-conformance
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # Where the tool cache is not in /opt/hostedtoolcache, Python finds libpython only this way.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        echo "library-path=$LD_LIBRARY_PATH" >> "$GITHUB_OUTPUT"
        "$PYTHON" -m venv "$RUNNER_TEMP/csi-conformance"
        "$RUNNER_TEMP/csi-conformance/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    # Restored and saved apart, because actions/cache saves nothing from a job that fails.
    - id: cache
      if: inputs.suite != 'driver' && inputs.kubernetes != ''
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/csi-conformance-cache/programs
        key: csi-conformance-1-${{ runner.os }}-${{ runner.arch }}-${{ inputs.kubernetes }}

    - name: Install the control plane
      if: inputs.suite != 'driver' && inputs.kubernetes != '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        CSI_CONFORMANCE_CACHE_DIR: ${{ runner.temp }}/csi-conformance-cache
        LD_LIBRARY_PATH: ${{ steps.install.outputs.library-path }}
        KUBERNETES: ${{ inputs.kubernetes }}
      run: |
        "$RUNNER_TEMP/csi-conformance/bin/csi-conformance" setup "--kubernetes=$KUBERNETES"

    - if: inputs.suite != 'driver' && inputs.kubernetes != '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/csi-conformance-cache/programs
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - id: run
      name: Run the suite
      shell: bash
      env:
        CSI_CONFORMANCE_CACHE_DIR: ${{ runner.temp }}/csi-conformance-cache
        LD_LIBRARY_PATH: ${{ steps.install.outputs.library-path }}
        IN_SUITE: ${{ inputs.suite }}
        IN_COMMAND: ${{ inputs.command }}
        IN_IMAGE: ${{ inputs.image }}
        IN_ENDPOINT: ${{ inputs.endpoint }}
        IN_PROFILE: ${{ inputs.profile }}
        IN_KUBERNETES: ${{ inputs.kubernetes }}
        IN_KNOWN_FAILURES: ${{ inputs.known-failures }}
        IN_REQUIRE_COMPLETE: ${{ inputs.require-complete }}
        IN_REPORT_DIR: ${{ inputs.report-dir }}
        IN_ARGS: ${{ inputs.args }}
      run: |
        refuse() { echo "::error::$1"; exit 2; }
        case "$IN_SUITE" in
          attacher | driver | pair | orchestrator) ;;
          *) refuse "suite must be attacher, driver, pair or orchestrator" ;;
        esac
        # An unset variable arrives as an empty input. It must not turn into a green self-test.
        hooked=false
        [[ "$IN_SUITE" != orchestrator || "$IN_ARGS" != *--hook* ]] || hooked=true
        if [[ "$IN_SUITE" != driver && "$hooked" == false && -z "$IN_COMMAND$IN_IMAGE" ]]; then
          refuse "the $IN_SUITE suite needs the input command or image"
        fi
        if [[ "$IN_SUITE" != attacher && "$IN_SUITE" != orchestrator && -z "$IN_ENDPOINT" ]]; then
          refuse "the $IN_SUITE suite needs the input endpoint"
        fi

        arguments=("$IN_SUITE" "--profile=$IN_PROFILE")
        case "$IN_REQUIRE_COMPLETE" in
          true | True | TRUE) arguments+=(--require-complete) ;;
          false | False | FALSE) ;;
          *) refuse "require-complete must be true or false" ;;
        esac
        [[ "$IN_SUITE" == driver || "$hooked" == true || -z "$IN_KUBERNETES" ]] || arguments+=("--kubernetes=$IN_KUBERNETES")
        [[ -z "$IN_COMMAND" ]] || arguments+=("--command=$IN_COMMAND")
        [[ -z "$IN_IMAGE" ]] || arguments+=("--image=$IN_IMAGE")
        [[ -z "$IN_ENDPOINT" ]] || arguments+=("--endpoint=$IN_ENDPOINT")
        [[ -z "$IN_KNOWN_FAILURES" ]] || arguments+=("--known-failures=$IN_KNOWN_FAILURES")
        while read -r line; do
          [[ -z "$line" ]] || arguments+=("$line")
        done <<< "${IN_ARGS//$'\r'/}"
        arguments+=("--report-dir=$IN_REPORT_DIR")

        bin="$RUNNER_TEMP/csi-conformance/bin"
        status=0
        "$bin/csi-conformance" "${arguments[@]}" || status=$?
        # After exit code 2, a report in the folder may be an earlier run's.
        if [[ "$status" != 2 && -f "$IN_REPORT_DIR/summary.md" ]]; then
          cat -- "$IN_REPORT_DIR/summary.md" >> "$GITHUB_STEP_SUMMARY"
          "$bin/python" -I -c 'import json, sys; print("verdict=" + json.load(sys.stdin)["verdict"])' \
            < "$IN_REPORT_DIR/report.json" >> "$GITHUB_OUTPUT"
        fi
        exit "$status"
