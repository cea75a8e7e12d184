# The rights of `kubectl quota exporter -A`. Add the kinds that your count/ keys name, and operators' resources.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubectl-quota-exporter
rules:
  - apiGroups: [""]
    resources: [namespaces, resourcequotas, limitranges, pods, events, replicationcontrollers, persistentvolumeclaims, services]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io, node.k8s.io, storage.k8s.io]
    resources: [priorityclasses, runtimeclasses, storageclasses]
    verbs: [list]
  # Each of these is read only where its API is installed.
  - apiGroups: [quota.openshift.io, apps.openshift.io, build.openshift.io, argoproj.io, keda.sh]
    resources: [clusterresourcequotas, deploymentconfigs, builds, buildconfigs, rollouts, scaledobjects]
    verbs: [list]
