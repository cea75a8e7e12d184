# From strimzi/strimzi-kafka-operator, cluster-operator/.../model/{KafkaPool,KafkaCluster}.java.
# The init container for racks and node ports has the resources of the broker.
group: kafka.strimzi.io
kind: KafkaNodePool
versions: [v1, v1beta2]
podSets:
  - labels:
      strimzi.io/cluster: '{metadata.labels."strimzi.io/cluster"}'
      strimzi.io/pool-name: "{metadata.name}"
    replicas: spec.replicas
    priorityClassName: spec.template.pod.priorityClassName
    podMetadata: spec.template.pod.metadata
    containers:
      - {name: kafka, resources: spec.resources}
    claims:
      - name: 'data-{metadata.labels."strimzi.io/cluster"}-{metadata.name}-#'
        when: spec.storage.type == 'persistent-claim'
        size: spec.storage.size
        storageClass: spec.storage.class
      - name: 'data-{claim.id}-{metadata.labels."strimzi.io/cluster"}-{metadata.name}-#'
        forEach: spec.storage.volumes[?type == 'persistent-claim']
        size: claim.size
        storageClass: claim.class
notCovered:
  the resources that a v1beta2 pool inherits from its Kafka: ends_with(apiVersion, 'v1beta2') && !(spec.resources)
