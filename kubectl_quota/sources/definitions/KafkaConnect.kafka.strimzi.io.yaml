# From strimzi/strimzi-kafka-operator, cluster-operator/.../model/KafkaConnectCluster.java.
group: kafka.strimzi.io
kind: KafkaConnect
versions: [v1, v1beta2]
podSets:
  - labels:
      strimzi.io/kind: KafkaConnect
      strimzi.io/name: "{metadata.name}-connect"
    replicas: spec.replicas || `3`
    priorityClassName: spec.template.pod.priorityClassName
    podMetadata: spec.template.pod.metadata
    containers:
      - {name: "{metadata.name}-connect", resources: spec.resources}
    update: {triggers: "[spec.image, spec.version]"}
objects:
  - {kind: Service, forEach: "['connect', 'connect-api']", name: "{metadata.name}-{item}"}
notCovered:
  the pod of spec.build: spec.build != `null`
