# From cloudnative-pg/cloudnative-pg, pkg/specs/{pods,volumes,services}.go.
# The init container and the Jobs that set an instance up have the resources of its postgres container.
group: postgresql.cnpg.io
kind: Cluster
versions: [v1]
podSets:
  - labels:
      cnpg.io/cluster: "{metadata.name}"
      cnpg.io/podRole: instance
    replicas: spec.instances
    stopped: >-
      metadata.annotations."cnpg.io/hibernation" == 'on'
      || status.conditions[?type == 'cnpg.io/hibernation'].status == ['True']
    priorityClassName: spec.priorityClassName
    podMetadata: spec.inheritedMetadata
    containers:
      - {name: postgres, resources: spec.resources}
    claims:
      - name: "{metadata.name}-#"
        spec: spec.storage.pvcTemplate
        size: spec.storage.size
        storageClass: spec.storage.storageClass
      - name: "{metadata.name}-#-wal"
        when: spec.walStorage
        spec: spec.walStorage.pvcTemplate
        size: spec.walStorage.size
        storageClass: spec.walStorage.storageClass
      - name: "{metadata.name}-#-tbs-{claim.name}"
        forEach: spec.tablespaces
        spec: claim.storage.pvcTemplate
        size: claim.storage.size
        storageClass: claim.storage.storageClass
    update: {triggers: "[spec.imageName, spec.imageCatalogRef.major]"}
objects:
  - kind: Service
    forEach: "['rw', 'ro', 'r']"
    when: "!contains(spec.managed.services.disabledDefaultServices || `[]`, item)"
    name: "{metadata.name}-{item}"
  - kind: Service
    forEach: spec.managed.services.additional
    name: "{item.serviceTemplate.metadata.name}"
    spec: "merge(`{\"ports\": [{}]}`, item.serviceTemplate.spec || `{}`)"
notCovered:
  the annotation cnpg.io/podPatch: metadata.annotations."cnpg.io/podPatch"
  spec.ephemeralVolumeSource: spec.ephemeralVolumeSource.volumeClaimTemplate.spec
sidecarsNotCovered:
  the sidecars of spec.plugins: spec.plugins[?enabled != `false`].name
