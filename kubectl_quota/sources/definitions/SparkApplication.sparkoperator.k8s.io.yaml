# From kubeflow/spark-operator. `computed` comes from state/operators/spark.py.
group: sparkoperator.k8s.io
kind: SparkApplication
versions: [v1beta2]
podSets:
  - labels:
      sparkoperator.k8s.io/app-name: "{metadata.name}"
      spark-role: executor
    replicas: spec.executor.instances == computed.initial && spec.executor.instances || computed.initial
    minReplicas: computed.minimum
    maxReplicas: computed.maximum
    stopped: &finished spec.suspend || contains(['COMPLETED', 'FAILED'], status.applicationState.state)
    priorityClassName: spec.executor.priorityClassName
    containers:
      - {name: spark-kubernetes-executor, resources: computed.executor}
      - &sidecar {forEach: spec.executor.sidecars, name: "{container.name}", resources: container.resources}
      - {<<: *sidecar, forEach: spec.executor.initContainers, type: init}
    update: {type: Recreate}
  - name: driver
    labels:
      sparkoperator.k8s.io/app-name: "{metadata.name}"
      spark-role: driver
    stopped: *finished
    priorityClassName: spec.driver.priorityClassName
    containers:
      - {name: spark-kubernetes-driver, resources: computed.driver}
      - {<<: *sidecar, forEach: spec.driver.sidecars}
      - {<<: *sidecar, forEach: spec.driver.initContainers, type: init}
    update: {type: Recreate}
objects:
  - {kind: Service, forEach: "['driver-svc', 'ui-svc']", name: "{metadata.name}-{item}"}
notCovered:
  a pod template: spec.driver.template != `null` || spec.executor.template != `null`
  the claims or pod templates of spec.sparkConf: computed.hasUncoveredSettings
