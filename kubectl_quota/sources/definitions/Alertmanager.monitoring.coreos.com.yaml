# From prometheus-operator/prometheus-operator, pkg/alertmanager/statefulset.go and cmd/operator/main.go.
group: monitoring.coreos.com
kind: Alertmanager
versions: [v1]
podSets:
  - labels:
      app.kubernetes.io/name: alertmanager
      alertmanager: "{metadata.name}"
    replicas: spec.replicas
    podSpec: spec
    podMetadata: spec.podMetadata
    containers:
      - {name: alertmanager, resources: spec.resources, defaults: {requests: {memory: 200Mi}}}
      - &reloader
        name: config-reloader
        defaults: {requests: {cpu: 10m, memory: 50Mi}, limits: {cpu: 10m, memory: 50Mi}}
        overriddenByTemplate: true
      - {<<: *reloader, name: init-config-reloader, type: init}
    claims:
      - name: >-
          {spec.storage.volumeClaimTemplate.metadata.name || join('-', ['alertmanager', metadata.name, 'db'])}-alertmanager-{metadata.name}-#
        when: spec.storage.volumeClaimTemplate && spec.storage.emptyDir == `null` && !(spec.storage.ephemeral)
        spec: spec.storage.volumeClaimTemplate.spec
        expands: false
      - name: db
        when: spec.storage.ephemeral && spec.storage.emptyDir == `null`
        spec: spec.storage.ephemeral.volumeClaimTemplate.spec
        ephemeral: true
    update: {triggers: "[spec.image, spec.version]"}
objects:
  - {kind: Service, when: "!(spec.serviceName)", name: alertmanager-operated}
  - {kind: StatefulSet, name: "alertmanager-{metadata.name}"}
