# From CrunchyData/postgres-operator, internal/{postgres,pgbackrest,pgbouncer}/reconcile.go and internal/naming.
# Each init container has the resources of the main container of its pod.
group: postgres-operator.crunchydata.com
kind: PostgresCluster
versions: [v1, v1beta1]
podSets:
  - forEach: spec.instances
    name: "{item.name || '00'}"
    labels:
      postgres-operator.crunchydata.com/cluster: "{metadata.name}"
      postgres-operator.crunchydata.com/instance-set: "{item.name || '00'}"
    replicas: item.replicas
    stopped: spec.shutdown
    priorityClassName: item.priorityClassName
    containers:
      - {name: database, resources: item.resources}
      - {name: replication-cert-copy, resources: item.sidecars.replicaCertCopy.resources}
      - &pgbackrest
        name: pgbackrest
        when: spec.backups.pgbackrest.repos
        resources: spec.backups.pgbackrest.sidecars.pgbackrest.resources
      - &reloader
        name: pgbackrest-config
        when: spec.backups.pgbackrest.repos
        resources: spec.backups.pgbackrest.sidecars.pgbackrestConfig.resources
      - name: exporter
        when: spec.monitoring.pgmonitor.exporter
        resources: spec.monitoring.pgmonitor.exporter.resources
      - {forEach: item.containers, name: "{container.name}", resources: container.resources}
    claims:
      - name: "{metadata.name}-{item.name || '00'}-*-pgdata"
        spec: item.dataVolumeClaimSpec
      - name: "{metadata.name}-{item.name || '00'}-*-pgwal"
        when: item.walVolumeClaimSpec
        spec: item.walVolumeClaimSpec
    update: {triggers: "[spec.image, spec.postgresVersion]"}
  - name: repo-host
    when: spec.backups.pgbackrest.repos[].volume
    labels:
      postgres-operator.crunchydata.com/cluster: "{metadata.name}"
      postgres-operator.crunchydata.com/data: pgbackrest
    stopped: spec.shutdown
    priorityClassName: spec.backups.pgbackrest.repoHost.priorityClassName
    containers:
      - {<<: *pgbackrest, resources: spec.backups.pgbackrest.repoHost.resources}
      - *reloader
  - name: first-backup
    when: spec.backups.pgbackrest.repos && metadata.generation == `0`
    labels:
      postgres-operator.crunchydata.com/cluster: "{metadata.name}"
      postgres-operator.crunchydata.com/pgbackrest-backup: replica-create
    stopped: spec.shutdown
    priorityClassName: spec.backups.pgbackrest.jobs.priorityClassName
    containers:
      - {name: pgbackrest, resources: spec.backups.pgbackrest.jobs.resources}
    update: {type: OnDelete}
  - name: pgbouncer
    when: spec.proxy.pgBouncer
    labels:
      postgres-operator.crunchydata.com/cluster: "{metadata.name}"
      postgres-operator.crunchydata.com/role: pgbouncer
    replicas: spec.proxy.pgBouncer.replicas
    stopped: spec.shutdown
    priorityClassName: spec.proxy.pgBouncer.priorityClassName
    containers:
      - {name: pgbouncer, resources: spec.proxy.pgBouncer.resources}
      - name: pgbouncer-config
        when: "!(spec.proxy.pgBouncer.resources)"
        resources: spec.proxy.pgBouncer.sidecars.pgbouncerConfig.resources
      - name: pgbouncer-config
        when: spec.proxy.pgBouncer.resources || `false`
        resources: spec.proxy.pgBouncer.sidecars.pgbouncerConfig.resources
        defaultsIfEmpty: {limits: {cpu: 5m, memory: 16Mi}}
      - {forEach: spec.proxy.pgBouncer.containers, name: "{container.name}", resources: container.resources}
    update: {type: RollingUpdate, maxUnavailable: 0, triggers: spec.proxy.pgBouncer.image}
claims:
  - forEach: spec.backups.pgbackrest.repos[?volume]
    name: "{metadata.name}-{claim.name}"
    spec: claim.volume.volumeClaimSpec
objects:
  - {kind: Service, forEach: "['ha', 'ha-config', 'pods', 'primary', 'replicas']", name: "{metadata.name}-{item}"}
  - {kind: Service, when: spec.proxy.pgBouncer, name: "{metadata.name}-pgbouncer"}
  - {kind: Deployment, when: spec.proxy.pgBouncer, name: "{metadata.name}-pgbouncer"}
  - {kind: StatefulSet, forEach: spec.instances, name: "{metadata.name}-{item.name}", count: item.replicas || `1`}
  - {kind: StatefulSet, when: "spec.backups.pgbackrest.repos[].volume", name: "{metadata.name}-repo-host"}
uncountedServices: "[spec.service, spec.replicaService, spec.proxy.pgBouncer.service][?type && type != 'ClusterIP']"
notCovered:
  spec.userInterface: spec.userInterface != `null`
  the collector of spec.instrumentation: spec.instrumentation != `null`
  the restore Job of spec.dataSource: metadata.generation == `0` && spec.dataSource != `null`
ignoredFields: [restore, manual]
