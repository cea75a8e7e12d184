# From strimzi/strimzi-kafka-operator, cluster-operator/.../model/{EntityOperator,CruiseControl,KafkaExporter}.java.
# The brokers belong to its KafkaNodePools.
group: kafka.strimzi.io
kind: Kafka
versions: [v1, v1beta2]
podSets:
  - name: entity-operator
    when: &hasOperators spec.entityOperator.topicOperator != `null` || spec.entityOperator.userOperator != `null`
    labels:
      strimzi.io/name: "{metadata.name}-entity-operator"
    priorityClassName: spec.entityOperator.template.pod.priorityClassName
    containers:
      - name: topic-operator
        when: spec.entityOperator.topicOperator
        resources: spec.entityOperator.topicOperator.resources
      - name: user-operator
        when: spec.entityOperator.userOperator
        resources: spec.entityOperator.userOperator.resources
    update: {type: Recreate}
  - name: cruise-control
    when: spec.cruiseControl
    labels:
      strimzi.io/name: "{metadata.name}-cruise-control"
    priorityClassName: spec.cruiseControl.template.pod.priorityClassName
    containers:
      - {name: cruise-control, resources: spec.cruiseControl.resources}
    update: &surge {type: RollingUpdate, maxSurge: 1, maxUnavailable: 0, triggers: spec.kafka.version}
  - name: kafka-exporter
    when: spec.kafkaExporter
    labels:
      strimzi.io/name: "{metadata.name}-kafka-exporter"
    priorityClassName: spec.kafkaExporter.template.pod.priorityClassName
    containers:
      - {name: "{metadata.name}-kafka-exporter", resources: spec.kafkaExporter.resources}
    update: *surge
objects:
  - {kind: Service, forEach: "['bootstrap', 'brokers']", name: "{metadata.name}-kafka-{item}"}
  - {kind: Service, when: spec.cruiseControl, name: "{metadata.name}-cruise-control"}
  - {kind: Deployment, when: *hasOperators, name: "{metadata.name}-entity-operator"}
  - {kind: Deployment, when: spec.cruiseControl, name: "{metadata.name}-cruise-control"}
  - {kind: Deployment, when: spec.kafkaExporter, name: "{metadata.name}-kafka-exporter"}
uncountedServices: spec.kafka.listeners[?type != 'internal'].type
notCovered:
  spec.zookeeper: spec.zookeeper != `null`
  spec.kafka.replicas: spec.kafka.replicas
  spec.kafka.resources: spec.kafka.resources
