# From dask/dask-kubernetes 2026.3.0, dask_kubernetes/operator/controller/controller.py.
group: kubernetes.dask.org
kind: DaskCluster
versions: [v1]
podSets:
  - labels:
      dask.org/workergroup-name: "{metadata.name}-default"
    replicas: spec.worker.replicas
    podSpec: spec.worker.spec
    podMetadata: &noMesh '`{"labels": {"sidecar.istio.io/inject": "false"}}`'
    update: {type: OnDelete}
  - name: scheduler
    labels:
      dask.org/cluster-name: "{metadata.name}"
      dask.org/component: scheduler
    podSpec: spec.scheduler.spec
    podMetadata: *noMesh
    update: {type: OnDelete}
objects:
  - {kind: Service, name: "{metadata.name}-scheduler", spec: spec.scheduler.service}
  - {kind: Deployment, name: "{metadata.name}-scheduler"}
  - {kind: Deployment, name: "{metadata.name}-default-worker", count: "spec.worker.replicas || `1`"}
createsConfiguration: false
