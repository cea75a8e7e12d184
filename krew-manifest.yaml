# Each uri and sha256 is a placeholder. `make archive URL=...` fills them in, and writes dist/quota.yaml.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: quota
spec:
  version: v0.2.0
  shortDescription: Show who holds a quota and if a release fits
  description: |
    Shows how full a namespace's ResourceQuotas are and which workloads hold them,
    says whether a manifest fits on apply, through its rollout and at its autoscaler's
    maximum, and explains why a pod was refused. It only reads, and sends dry runs.
  caveats: |
    For tab completion, link the plugin under the names that kubectl and oc look for:
      cd "${KREW_ROOT:-$HOME/.krew}/bin"
      ln -s kubectl-quota kubectl_complete-quota
      ln -s kubectl-quota oc_complete-quota
  platforms:
    - selector: {matchLabels: {os: linux, arch: amd64}}
      uri: PLACEHOLDER
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      bin: kubectl-quota
    - selector: {matchLabels: {os: linux, arch: arm64}}
      uri: PLACEHOLDER
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      bin: kubectl-quota
    - selector: {matchLabels: {os: darwin, arch: amd64}}
      uri: PLACEHOLDER
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      bin: kubectl-quota
    - selector: {matchLabels: {os: darwin, arch: arm64}}
      uri: PLACEHOLDER
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      bin: kubectl-quota
    - selector: {matchLabels: {os: windows, arch: amd64}}
      uri: PLACEHOLDER
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
      bin: kubectl-quota.exe
