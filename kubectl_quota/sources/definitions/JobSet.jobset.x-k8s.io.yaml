# From kubernetes-sigs/jobset, api/jobset/v1alpha2/jobset_types.go.
group: jobset.x-k8s.io
kind: JobSet
versions: [v1alpha2]
podSets:
  - forEach: spec.replicatedJobs[?!(dependsOn[?status == 'Complete'])]
    name: "{item.name}"
    labels:
      jobset.sigs.k8s.io/jobset-name: "{metadata.name}"
      jobset.sigs.k8s.io/replicatedjob-name: "{item.name}"
    replicas: item.replicas
    podsPerReplica: min([item.template.spec.parallelism || `1`, item.template.spec.completions][?@])
    stopped: spec.suspend || status.terminalState
    template: item.template.spec.template
    update: {type: OnDelete}
objects:
  - {kind: Service, when: spec.network.enableDNSHostnames != `false`, name: "{metadata.name}"}
notCovered:
  the Jobs that wait for others to complete: spec.replicatedJobs[?dependsOn[?status == 'Complete']].name
