name: prefixlint
description: Report the edits to a Claude conversation's prefix that a pull request adds.
inputs:
  paths:
    description: Files and folders to check, one a line.
    default: "."
  since:
    description: Report only what is new since the merge base with this ref. Empty reports everything.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  target-model:
    description: Judge every Claude request as if it went to this model.
    default: ""
  fail-on:
    description: The severity that fails the step (error, warning, note or never). By default, as in the settings.
    default: ""
  sarif-file:
    description: Also write SARIF to this file.
    default: ""
runs:
  using: composite
  steps:
    - name: Install prefixlint
      shell: bash
      # -I keeps a module in the checked repository from standing in for venv or pip.
      run: |
        python3 -I -m venv "$RUNNER_TEMP/prefixlint"
        "$RUNNER_TEMP/prefixlint/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"
    - name: Check
      shell: bash
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_TARGET_MODEL: ${{ inputs.target-model }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
        BASE_SHA: ${{ github.event.pull_request.base.sha }}
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
      run: |
        # A pull request is checked out as a merge into the base as it is now, and the event's base may be older.
        merged=$(git rev-parse --quiet --verify 'HEAD^2' 2> /dev/null || true)
        if [ -n "$merged" ] && [ "$merged" = "$HEAD_SHA" ] && [ "$INPUT_SINCE" = "$BASE_SHA" ]; then
          INPUT_SINCE='HEAD^1'
        fi
        arguments=(${INPUT_SINCE:+"--since=$INPUT_SINCE"} ${INPUT_FAIL_ON:+"--fail-on=$INPUT_FAIL_ON"})
        arguments+=(${INPUT_TARGET_MODEL:+"--target-model=$INPUT_TARGET_MODEL"} --)
        while IFS= read -r path; do
          if [ -n "$path" ]; then arguments+=("$path"); fi
        done <<< "$INPUT_PATHS"
        check() { "$RUNNER_TEMP/prefixlint/bin/prefixlint" check "$@" "${arguments[@]}"; }

        status=0
        check --format github 2> "$RUNNER_TEMP/prefixlint.log" || status=$?
        # A file's name could otherwise start a workflow command.
        sed 's/^/| /' "$RUNNER_TEMP/prefixlint.log"
        if [ "$status" -gt 1 ]; then exit "$status"; fi
        check --format markdown >> "$GITHUB_STEP_SUMMARY" 2> /dev/null || [ $? -eq 1 ]
        if [ -n "$INPUT_SARIF_FILE" ]; then
          check --format sarif "--output=$INPUT_SARIF_FILE" 2> /dev/null || [ $? -eq 1 ]
        fi
        exit "$status"
