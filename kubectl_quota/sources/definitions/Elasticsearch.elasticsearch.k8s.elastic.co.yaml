# From elastic/cloud-on-k8s, pkg/controller/elasticsearch/{nodespec,initcontainer,volume}.
group: elasticsearch.k8s.elastic.co
kind: Elasticsearch
versions: [v1]
podSets:
  - forEach: spec.nodeSets
    name: "{item.name}"
    labels:
      elasticsearch.k8s.elastic.co/statefulset-name: "{metadata.name}-es-{item.name}"
    replicas: item.count || `0`
    template: item.podTemplate
    containers:
      - name: elasticsearch
        resources: item.resources
        defaultsIfEmpty: {requests: {memory: 2Gi}, limits: {memory: 2Gi}}
        overriddenByTemplate: true
      - name: elastic-internal-init-filesystem
        type: init
        defaultsIfEmpty: {requests: {cpu: 100m, memory: 50Mi}, limits: {cpu: 100m, memory: 50Mi}}
      - name: elastic-internal-init-keystore
        type: init
        when: spec.secureSettings
        defaultsIfEmpty: {requests: {cpu: 500m, memory: 196Mi}, limits: {cpu: 500m, memory: 196Mi}}
    initContainersInherit: true
    claims:
      - name: "{claim.metadata.name}-{metadata.name}-es-{item.name}-#"
        forEach: item.volumeClaimTemplates
        spec: claim.spec
      - name: "elasticsearch-data-{metadata.name}-es-{item.name}-#"
        when: "!(item.volumeClaimTemplates) && !(item.podTemplate.spec.volumes[?name == 'elasticsearch-data'])"
        size: "'1Gi'"
    update: {triggers: "[spec.version, spec.image, item.podTemplate]"}
objects:
  - {kind: Service, forEach: "['http', 'internal-http', 'transport']", name: "{metadata.name}-es-{item}"}
  - {kind: Service, forEach: spec.nodeSets, name: "{metadata.name}-es-{item.name}"}
  - {kind: StatefulSet, forEach: spec.nodeSets, name: "{metadata.name}-es-{item.name}"}
uncountedServices: "[spec.http, spec.transport][?service.spec.type && service.spec.type != 'ClusterIP']"
notCovered:
  resources in both a node set and its podTemplate: >-
    spec.nodeSets[?resources && podTemplate.spec.containers[?name == 'elasticsearch'].resources].name
sidecarsNotCovered:
  the Beats sidecars of spec.monitoring: spec.monitoring.[metrics, logs][?elasticsearchRefs]
