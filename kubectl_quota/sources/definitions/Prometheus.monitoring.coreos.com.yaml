# From prometheus-operator/prometheus-operator, pkg/prometheus/server/statefulset.go and cmd/operator/main.go.
group: monitoring.coreos.com
kind: Prometheus
versions: [v1]
podSets:
  - labels:
      app.kubernetes.io/name: prometheus
      operator.prometheus.io/name: "{metadata.name}"
    replicas: spec.replicas
    podsPerReplica: spec.shards
    podSpec: spec
    podMetadata: spec.podMetadata
    containers:
      - {name: prometheus, resources: spec.resources}
      - &reloader
        name: config-reloader
        defaults: {requests: {cpu: 10m, memory: 50Mi}, limits: {cpu: 10m, memory: 50Mi}}
        overriddenByTemplate: true
      - {<<: *reloader, name: init-config-reloader, type: init}
      - {name: thanos-sidecar, when: spec.thanos, resources: spec.thanos.resources}
    claims:
      - name: >-
          {spec.storage.volumeClaimTemplate.metadata.name || join('-', ['prometheus', metadata.name, 'db'])}-prometheus-{metadata.name}-**
        when: spec.storage.volumeClaimTemplate && spec.storage.emptyDir == `null` && !(spec.storage.ephemeral)
        spec: spec.storage.volumeClaimTemplate.spec
        expands: false
      - name: db
        when: spec.storage.ephemeral && spec.storage.emptyDir == `null`
        spec: spec.storage.ephemeral.volumeClaimTemplate.spec
        ephemeral: true
    update: {triggers: "[spec.image, spec.version]"}
objects:
  - {kind: Service, when: "!(spec.serviceName)", name: prometheus-operated}
  - {kind: StatefulSet, name: "prometheus-{metadata.name}", count: spec.shards || `1`}
