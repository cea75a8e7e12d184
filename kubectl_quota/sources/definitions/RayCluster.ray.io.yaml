# From ray-project/kuberay, ray-operator/controllers/ray/{common/pod,utils/util}.go.
group: ray.io
kind: RayCluster
versions: [v1]
podSets:
  - name: head
    labels:
      ray.io/cluster: "{metadata.name}"
      ray.io/node-type: head
    stopped: spec.suspend
    template: spec.headGroupSpec.template
    containers:
      - name: autoscaler
        when: spec.enableInTreeAutoscaling
        resources: spec.autoscalerOptions.resources
        defaultsIfEmpty: {requests: {cpu: 500m, memory: 512Mi}, limits: {cpu: 500m, memory: 512Mi}}
    update: {type: OnDelete}
  - forEach: spec.workerGroupSpecs
    name: "{item.groupName}"
    labels:
      ray.io/cluster: "{metadata.name}"
      ray.io/group: "{item.groupName}"
    replicas: >-
      item.replicas > item.maxReplicas && item.maxReplicas
      || item.replicas >= (item.minReplicas || `0`) && item.replicas || item.minReplicas || `0`
    maxReplicas: spec.enableInTreeAutoscaling && item.maxReplicas < `2147483647` && item.maxReplicas || `0`
    podsPerReplica: item.numOfHosts
    stopped: spec.suspend || item.suspend
    template: item.template
    containers:
      - name: wait-gcs-ready
        type: init
        defaults: {requests: {cpu: 200m, memory: 256Mi}, limits: {cpu: 200m, memory: 256Mi}}
    update: {type: OnDelete}
objects:
  - {kind: Service, name: "{metadata.name}-head-svc"}
uncountedServices: "[spec.headGroupSpec.serviceType, spec.headGroupSpec.headService.spec.type][?@ && @ != 'ClusterIP']"
notCovered:
  the collector of spec.historyServerOptions: spec.historyServerOptions != `null`
  the claim of spec.gcsFaultToleranceOptions.storage: spec.gcsFaultToleranceOptions.storage != `null`
