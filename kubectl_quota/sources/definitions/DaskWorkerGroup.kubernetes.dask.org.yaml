# From dask/dask-kubernetes 2026.3.0, dask_kubernetes/operator/controller/controller.py.
group: kubernetes.dask.org
kind: DaskWorkerGroup
versions: [v1]
podSets:
  - labels:
      dask.org/workergroup-name: "{metadata.name}"
    replicas: spec.worker.replicas
    podSpec: spec.worker.spec
    podMetadata: '`{"labels": {"sidecar.istio.io/inject": "false"}}`'
    update: {type: OnDelete}
objects:
  - {kind: Deployment, name: "{metadata.name}-worker", count: "spec.worker.replicas || `1`"}
createsConfiguration: false
