# From rabbitmq/cluster-operator, api/v1beta1/rabbitmqcluster_types.go and internal/resource/statefulset.go.
group: rabbitmq.com
kind: RabbitmqCluster
versions: [v1beta1]
podSets:
  - labels:
      app.kubernetes.io/component: rabbitmq
      app.kubernetes.io/name: "{metadata.name}"
    replicas: spec.replicas
    template: spec.override.statefulSet.spec.template
    containers:
      - name: rabbitmq
        resources: spec.resources
        defaultsIfEmpty: {requests: {cpu: 1, memory: 2Gi}, limits: {cpu: 2, memory: 2Gi}}
      - name: setup-container
        type: init
        defaults: {requests: {cpu: 20m, memory: 64Mi}, limits: {cpu: 20m, memory: 64Mi}}
    claims:
      - name: "persistence-{metadata.name}-server-#"
        when: >-
          !(spec.override.statefulSet.spec.volumeClaimTemplates) && !contains(['0', '0Gi', `0`], spec.persistence.storage)
        size: spec.persistence.storage || '10Gi'
        storageClass: spec.persistence.storageClassName
      - name: "{claim.metadata.name}-{metadata.name}-server-#"
        forEach: spec.override.statefulSet.spec.volumeClaimTemplates
        spec: claim.spec
    update: {triggers: "[spec.image, spec.override.statefulSet.spec.template]"}
objects:
  - {kind: Service, forEach: "['', '-nodes']", name: "{metadata.name}{item}"}
  - {kind: StatefulSet, name: "{metadata.name}-server"}
uncountedServices: "[spec.service, spec.override.service.spec][?type && type != 'ClusterIP']"
notCovered:
  spec.override.statefulSet.spec.replicas: spec.override.statefulSet.spec.replicas
