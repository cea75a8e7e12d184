name: kubectl-quota
description: Check that a Helm chart or manifests fit the namespace's quota, and write the fixes to the job summary
inputs:
  namespace:
    description: The namespace that the release is deployed to
    required: true
  chart:
    description: A Helm chart; needs release
  release:
    description: The name of the Helm release or Argo CD application
  values:
    description: Values files for the chart, one on each line
  set:
    description: KEY=VALUE pairs for the chart, one on each line
  filename:
    description: Manifest files or directories in place of a chart, one on each line
  kustomize:
    description: A kustomization directory in place of a chart
  snapshot:
    description: A snapshot to read in place of the cluster of the job's kubeconfig
  args:
    description: Other flags of whatif, one on each line, such as --strict or --fail-above=90
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.15"
        update-environment: false
    - name: Install kubectl-quota
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/kubectl-quota"
        "$RUNNER_TEMP/kubectl-quota/bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH/.."
    - name: Check the quota
      shell: bash
      # Inputs pass through the environment, so that the shell never evaluates them.
      env:
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_CHART: ${{ inputs.chart }}
        INPUT_RELEASE: ${{ inputs.release }}
        INPUT_VALUES: ${{ inputs.values }}
        INPUT_SET: ${{ inputs.set }}
        INPUT_FILENAME: ${{ inputs.filename }}
        INPUT_KUSTOMIZE: ${{ inputs.kustomize }}
        INPUT_SNAPSHOT: ${{ inputs.snapshot }}
        INPUT_ARGS: ${{ inputs.args }}
      run: |
        # GitHub does not enforce `required`, and with no manifests whatif would check only the live workloads.
        if [[ -z $INPUT_NAMESPACE || -z $INPUT_CHART$INPUT_FILENAME$INPUT_KUSTOMIZE ]]; then
          echo "::error::kubectl-quota needs namespace, and one of chart, filename and kustomize"
          exit 2
        fi
        arguments=(whatif --output=github)
        add_arguments() {
          while read -r line; do
            if [[ -n $line ]]; then arguments+=("$1$line"); fi
          done <<<"$2"
        }
        add_arguments --namespace= "$INPUT_NAMESPACE"
        add_arguments --chart= "$INPUT_CHART"
        add_arguments --release= "$INPUT_RELEASE"
        add_arguments --values= "$INPUT_VALUES"
        add_arguments --set= "$INPUT_SET"
        add_arguments --filename= "$INPUT_FILENAME"
        add_arguments --kustomize= "$INPUT_KUSTOMIZE"
        add_arguments --snapshot= "$INPUT_SNAPSHOT"
        add_arguments "" "$INPUT_ARGS"
        "$RUNNER_TEMP/kubectl-quota/bin/kubectl-quota" "${arguments[@]}"
