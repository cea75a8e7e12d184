# From zalando/postgres-operator, pkg/cluster/{k8sres,connection_pooler}.go, with the defaults of its Helm chart.
group: acid.zalan.do
kind: postgresql
versions: [v1]
podSets:
  - labels:
      application: spilo
      cluster-name: "{metadata.name}"
    replicas: spec.numberOfInstances
    priorityClassName: spec.podPriorityClassName
    containers:
      - name: postgres
        resources: spec.resources
        defaults: &defaults {requests: {cpu: 100m, memory: 100Mi}, limits: {cpu: 1, memory: 500Mi}}
        minLimits: {cpu: 250m, memory: 250Mi}
      - {forEach: spec.sidecars, name: "{container.name}", resources: container.resources, defaults: *defaults}
      - {forEach: spec.initContainers, name: "{container.name}", type: init, resources: container.resources}
    claims:
      - {name: "pgdata-{metadata.name}-#", size: spec.volume.size, storageClass: spec.volume.storageClass}
    update: {triggers: "[spec.dockerImage, spec.postgresql.version]"}
  - forEach: &poolers >-
      [(spec.enableConnectionPooler || spec.enableConnectionPooler == `null` && spec.connectionPooler != `null`)
      && 'pooler', spec.enableReplicaConnectionPooler && 'pooler-repl'][?@]
    name: "{item}"
    labels:
      connection-pooler: "{metadata.name}-{item}"
    replicas: spec.connectionPooler.numberOfInstances || `2`
    containers:
      - name: connection-pooler
        resources: spec.connectionPooler.resources
        defaults: {requests: {cpu: 500m, memory: 100Mi}, limits: {cpu: 1, memory: 100Mi}}
    update: {type: RollingUpdate, triggers: spec.connectionPooler.dockerImage}
objects:
  - {kind: Service, forEach: "['', '-repl', '-config']", name: "{metadata.name}{item}"}
  - {kind: StatefulSet, name: "{metadata.name}"}
  - {kind: Service, forEach: *poolers, name: "{metadata.name}-{item}"}
  - {kind: Deployment, forEach: *poolers, name: "{metadata.name}-{item}"}
uncountedServices: >-
  spec.enableMasterLoadBalancer || spec.enableReplicaLoadBalancer || spec.enableMasterPoolerLoadBalancer
  || spec.enableReplicaPoolerLoadBalancer || spec.enableMasterNodePort || spec.enableReplicaNodePort
  || spec.enableMasterPoolerNodePort || spec.enableReplicaPoolerNodePort
notCovered:
  the CronJob of spec.enableLogicalBackup: spec.enableLogicalBackup
