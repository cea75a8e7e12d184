# From kubevirt/containerized-data-importer. `computed` comes from state/operators/kubevirt.py.
group: cdi.kubevirt.io
kind: DataVolume
versions: [v1beta1]
podSets:
  - name: import
    when: metadata.generation == `0`
    labels:
      kubectl-quota/import: "{metadata.name}" # no label of the importer pod names its volume
    containers:
      - name: importer
        defaults: {requests: {cpu: 100m, memory: 60M}, limits: {cpu: 750m, memory: 600M}}
    claims:
      - {name: "{claim}", forEach: computed.temporaryClaims, spec: computed.claim, ephemeral: true}
    update: {type: OnDelete}
claims:
  - {name: "{metadata.name}", spec: computed.claim, expands: false}
createsConfiguration: false
