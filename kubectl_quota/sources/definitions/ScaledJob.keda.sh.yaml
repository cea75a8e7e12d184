# From kedacore/keda, apis/keda/v1alpha1/scaledjob_types.go and pkg/scaling/executor/scale_jobs.go.
group: keda.sh
kind: ScaledJob
versions: [v1alpha1]
podSets:
  - labels:
      scaledjob.keda.sh/name: "{metadata.name}"
    replicas: spec.minReplicaCount || `0`
    minReplicas: spec.minReplicaCount || `0`
    maxReplicas: spec.maxReplicaCount || `100`
    podsPerReplica: min([spec.jobTargetRef.parallelism || `1`, spec.jobTargetRef.completions][?@])
    template: spec.jobTargetRef.template
    update: {type: OnDelete}
