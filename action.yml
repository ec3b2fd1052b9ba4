name: CSI conformance
description: Check that a CSI attacher or driver detaches volumes safely. Needs a Linux runner.

# An input that is not set passes nothing, so that it cannot override a config file.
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
  driver-command:
    description: The driver's command line, in place of `endpoint`.
    default: ""
  kubeconfig:
    description: A cluster to use. With `mock-control`, the subject is the attacher that runs there.
    default: ""
  mock-control:
    description: The control address of the mock that a running attacher serves.
    default: ""
  manifest:
    description: Rendered manifests, which give the attacher's image, arguments and roles.
    default: ""
  config:
    description: A YAML file of options. An input that is set wins over it.
    default: ""
  profile:
    description: Which rules are required (baseline, proposed or strict).
    default: ""
  kubernetes:
    description: The control plane's version. Quote it, or YAML turns 1.30 into 1.3.
    default: ""
  known-failures:
    description: A YAML file, from `rule` or `rule/case` to a reason.
    default: ""
  allow-partial:
    description: Pass though the set-up left a required rule untested. Only `true` passes anything.
    default: ""
  require-complete:
    description: Fail if a required rule was untested for any reason. Only `true` passes anything.
    default: ""
  report-dir:
    description: Where the report goes, if not to csi-report.
    default: ""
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
  report-dir:
    description: The report's folder. Empty if there was no verdict.
    value: ${{ steps.run.outputs.report-dir }}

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
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/csi-conformance-cache/programs
        key: csi-conformance-2-${{ runner.os }}-${{ runner.arch }}-${{ inputs.suite }}-${{ inputs.kubernetes || inputs.config }}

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
        IN_DRIVER_COMMAND: ${{ inputs.driver-command }}
        IN_KUBECONFIG: ${{ inputs.kubeconfig }}
        IN_MOCK_CONTROL: ${{ inputs.mock-control }}
        IN_MANIFEST: ${{ inputs.manifest }}
        IN_CONFIG: ${{ inputs.config }}
        IN_PROFILE: ${{ inputs.profile }}
        IN_KUBERNETES: ${{ inputs.kubernetes }}
        IN_KNOWN_FAILURES: ${{ inputs.known-failures }}
        IN_REPORT_DIR: ${{ inputs.report-dir }}
        IN_ALLOW_PARTIAL: ${{ inputs.allow-partial }}
        IN_REQUIRE_COMPLETE: ${{ inputs.require-complete }}
        IN_ARGS: ${{ inputs.args }}
      run: |
        refuse() { echo "::error::$1"; exit 2; }
        input() { local name="IN_${1^^}"; name="${name//-/_}"; value="${!name}"; }
        case "$IN_SUITE" in
          attacher | driver | pair | orchestrator) ;;
          *) refuse "suite must be attacher, driver, pair or orchestrator" ;;
        esac
        arguments=()
        for option in command image endpoint driver-command kubeconfig mock-control manifest \
          config profile kubernetes known-failures report-dir; do
          input "$option"
          [[ -z "$value" ]] || arguments+=("--$option=$value")
        done
        for option in allow-partial require-complete; do
          input "$option"
          case "${value,,}" in
            true) arguments+=("--$option") ;;
            false | "") ;;
            *) refuse "$option must be true or false" ;;
          esac
        done
        while read -r line; do
          [[ -z "$line" ]] || arguments+=("$line")
        done <<< "${IN_ARGS//$'\r'/}"
        # An unset variable arrives as an empty input. It must not turn into a green self-test.
        no_subject="the inputs do not name all that the $IN_SUITE suite tests, such as command or endpoint"
        (( ${#arguments[@]} )) || refuse "$no_subject"

        bin="$RUNNER_TEMP/csi-conformance/bin"
        printed="$RUNNER_TEMP/csi-conformance.out"
        status=0
        "$bin/csi-conformance" "$IN_SUITE" "${arguments[@]}" | tee "$printed" || status=$?
        [[ ! -d "$CSI_CONFORMANCE_CACHE_DIR/programs" ]] || echo "downloaded=true" >> "$GITHUB_OUTPUT"
        # A config file may have chosen the folder.
        folder="$(sed -n 's|^Report: \(.*report\.html\)$|\1|p' "$printed" | tail -n 1)"
        [[ "$status" != 2 && -n "$folder" ]] || exit "$(( status ? status : 2 ))"
        folder="$(dirname -- "$folder")"
        verdict="$("$bin/python" -I -c '
        import json, sys
        report = json.load(sys.stdin)
        print("" if report["subject"]["self_test"] else report["verdict"])
        ' < "$folder/report.json")"
        [[ -n "$verdict" ]] || refuse "$no_subject"
        cat -- "$folder/summary.md" >> "$GITHUB_STEP_SUMMARY"
        printf 'verdict=%s\nreport-dir=%s\n' "$verdict" "$folder" >> "$GITHUB_OUTPUT"
        exit "$status"

    - if: ${{ !cancelled() && steps.run.outputs.downloaded && steps.cache.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/csi-conformance-cache/programs
        key: ${{ steps.cache.outputs.cache-primary-key }}
