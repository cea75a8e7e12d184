# From knative/serving, pkg/reconciler/revision/resources/queue.go and the defaults of config/core/configmaps.
group: serving.knative.dev
kind: Service
versions: [v1]
podSets:
  - forEach: "[spec.template.metadata.annotations || `{}`]"
    labels:
      serving.knative.dev/service: "{metadata.name}"
    replicas: >-
      max([to_number(item."autoscaling.knative.dev/initial-scale" || item."autoscaling.knative.dev/initialScale" || '1'),
      to_number(item."autoscaling.knative.dev/min-scale" || item."autoscaling.knative.dev/minScale" || '0')])
    minReplicas: to_number(item."autoscaling.knative.dev/min-scale" || item."autoscaling.knative.dev/minScale" || '0')
    maxReplicas: to_number(item."autoscaling.knative.dev/max-scale" || item."autoscaling.knative.dev/maxScale")
    template: spec.template
    containers:
      - name: "{spec.template.spec.containers[0].name || 'user-container'}"
      - name: queue-proxy
        resources: >-
          {requests: {cpu: item."queue.sidecar.serving.knative.dev/cpu-resource-request",
          memory: item."queue.sidecar.serving.knative.dev/memory-resource-request",
          "ephemeral-storage": item."queue.sidecar.serving.knative.dev/ephemeral-storage-resource-request"},
          limits: {cpu: item."queue.sidecar.serving.knative.dev/cpu-resource-limit",
          memory: item."queue.sidecar.serving.knative.dev/memory-resource-limit",
          "ephemeral-storage": item."queue.sidecar.serving.knative.dev/ephemeral-storage-resource-limit"}}
        defaults: {requests: {cpu: 25m}}
    update: {type: BlueGreen}
objects:
  - {kind: Service, forEach: "['', '-revision', '-revision-private']", name: "{metadata.name}{item}"}
  - {kind: Deployment, name: "{metadata.name}-revision-deployment"}
createsConfiguration: false
notCovered:
  the annotation resource-percentage: >-
    spec.template.metadata.annotations."queue.sidecar.serving.knative.dev/resource-percentage"
    || spec.template.metadata.annotations."queue.sidecar.serving.knative.dev/resourcePercentage"
  the older revisions that spec.traffic keeps: spec.traffic[?revisionName].revisionName
