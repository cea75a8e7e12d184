# The flat format, which both Helm 3 and Helm 4 read.
name: quota
version: 0.2.0
usage: check whether an install or upgrade fits the namespace's quota
description: |-
  Put "quota" into a Helm command to check it against the namespace's ResourceQuotas and LimitRanges:

    helm quota upgrade NAME CHART [flags]

  It changes nothing. It needs kubectl-quota on the PATH.
platformCommand:
  - command: kubectl-quota helm
