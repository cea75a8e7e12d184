# From kubevirt/kubevirt, pkg/virt-controller/services. `computed` comes from state/operators/kubevirt.py.
group: kubevirt.io
kind: VirtualMachine
versions: [v1]
podSets:
  - when: "!(spec.instancetype)"
    labels:
      vm.kubevirt.io/name: "{metadata.name}"
    stopped: spec.running == `false` || spec.runStrategy == 'Halted' || status.printableStatus == 'Stopped'
    priorityClassName: spec.template.spec.priorityClassName
    podMetadata: spec.template.metadata
    containers:
      - {name: compute, resources: computed.launcher}
      - name: guest-console-log
        type: sidecar
        when: >-
          spec.template.spec.domain.devices.logSerialConsole != `false`
          && spec.template.spec.domain.devices.autoattachSerialConsole != `false`
        defaults: {requests: {cpu: 5m, memory: 35M}, limits: {cpu: 15m, memory: 60M}}
      - name: "volume{container.name}"
        forEach: spec.template.spec.volumes[?containerDisk != `null`]
        defaults: {requests: {cpu: 1m, memory: 1M}, limits: {cpu: 10m, memory: 40M}}
    # A live migration runs a second pod beside the first.
    update:
      type: RollingUpdate
      maxSurge: 1
      maxUnavailable: 0
      strategy: "spec.template.spec.evictionStrategy == 'None' && {type: 'Recreate'} || `null`"
  - name: "import-{item.name}"
    forEach: computed.volumes
    when: metadata.generation == `0`
    labels:
      kubectl-quota/import: "{item.name}"
    containers:
      - name: importer
        defaults: {requests: {cpu: 100m, memory: 60M}, limits: {cpu: 750m, memory: 600M}}
    claims:
      - {name: "{claim}", forEach: item.temporaryClaims, spec: item.claim, ephemeral: true}
    update: {type: OnDelete}
claims:
  - {name: "{claim.name}", forEach: computed.volumes, spec: claim.claim, expands: false}
createsConfiguration: false
notCovered:
  spec.instancetype: spec.instancetype != `null`
  hugepages, dedicated CPUs, host devices, a TPM, SEV or exec probes: computed.hasUncoveredSettings
