# From elastic/cloud-on-k8s, pkg/controller/kibana/{pod,driver}.go and its initcontainer package.
group: kibana.k8s.elastic.co
kind: Kibana
versions: [v1]
podSets:
  - labels:
      kibana.k8s.elastic.co/name: "{metadata.name}"
    replicas: spec.count || `0`
    template: spec.podTemplate
    containers:
      - name: kibana
        resources: spec.resources
        defaultsIfEmpty: {requests: {memory: 2Gi}, limits: {memory: 2Gi}}
        overriddenByTemplate: true
      - name: elastic-internal-init
        type: init
        defaultsIfEmpty: {requests: {cpu: 100m, memory: 50Mi}, limits: {cpu: 100m, memory: 50Mi}}
    initContainersInherit: true
    # A new version is rolled out with Recreate, which needs no surge.
    update: {type: RollingUpdate, triggers: "[spec.podTemplate, spec.config]"}
objects:
  - {kind: Service, name: "{metadata.name}-kb-http"}
  - {kind: Deployment, name: "{metadata.name}-kb"}
uncountedServices: spec.http.service.spec.type && spec.http.service.spec.type != 'ClusterIP'
notCovered:
  resources in both the spec and its podTemplate: >-
    spec.resources && spec.podTemplate.spec.containers[?name == 'kibana'].resources || `false`
sidecarsNotCovered:
  the Beats sidecars of spec.monitoring: spec.monitoring.[metrics, logs][?elasticsearchRefs]
