# A namespace and two nodes as `kubectl get -o yaml` prints them, less the fields that do not bear on quota.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: ResourceQuota
  metadata:
    name: compute
    namespace: shop
    managedFields:
    - fieldsV1:
        f:spec:
          f:hard:
            f:pods: {}
            f:requests.cpu: {}
            f:requests.memory: {}
  spec:
    hard:
      pods: '20'
      requests.cpu: '6'
      requests.memory: 12Gi
  status:
    hard:
      pods: '20'
      requests.cpu: '6'
      requests.memory: 12Gi
    used:
      pods: '5'
      requests.cpu: 5100m
      requests.memory: 7Gi
- apiVersion: v1
  kind: LimitRange
  metadata:
    name: defaults
    namespace: shop
  spec:
    limits:
    - type: Container
      max:
        cpu: '4'
      default:
        cpu: '2'
        memory: 2Gi
      defaultRequest:
        cpu: 250m
        memory: 256Mi
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata:
    name: web
    namespace: shop
  spec:
    maxReplicas: 5
    scaleTargetRef:
      apiVersion: apps/v1
      kind: Deployment
      name: web
    minReplicas: 2
- apiVersion: v1
  kind: Pod
  metadata:
    name: db-0
    generateName: db-
    namespace: shop
    generation: 1
    labels:
      app: db
      apps.kubernetes.io/pod-index: '0'
      controller-revision-hash: db-6cf864d699
      statefulset.kubernetes.io/pod-name: db-0
    annotations:
      kubernetes.io/limit-ranger: 'LimitRanger plugin set: cpu, memory limit for container postgres'
    ownerReferences:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: db
      controller: true
  spec:
    nodeName: worker-1
    containers:
    - name: postgres
      image: postgres:17
      resources:
        requests:
          cpu: 750m
          memory: 2Gi
        limits:
          cpu: '2'
          memory: 2Gi
  status:
    phase: Running
    conditions:
    - type: Ready
      status: 'True'
- apiVersion: v1
  kind: Pod
  metadata:
    name: db-1
    generateName: db-
    namespace: shop
    generation: 1
    labels:
      app: db
      apps.kubernetes.io/pod-index: '1'
      controller-revision-hash: db-6cf864d699
      statefulset.kubernetes.io/pod-name: db-1
    annotations:
      kubernetes.io/limit-ranger: 'LimitRanger plugin set: cpu, memory limit for container postgres'
    ownerReferences:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: db
      controller: true
  spec:
    nodeName: worker-2
    containers:
    - name: postgres
      image: postgres:17
      resources:
        requests:
          cpu: 750m
          memory: 2Gi
        limits:
          cpu: '2'
          memory: 2Gi
  status:
    phase: Running
    conditions:
    - type: Ready
      status: 'True'
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-79476c769c-g4qd7
    generateName: web-79476c769c-
    namespace: shop
    generation: 1
    labels:
      app: web
      pod-template-hash: 79476c769c
    annotations:
      kubernetes.io/limit-ranger: 'LimitRanger plugin set: cpu, memory limit for container app'
    ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: web-79476c769c
      controller: true
  spec:
    nodeName: worker-1
    containers:
    - name: app
      image: web:3.2
      resources:
        requests:
          cpu: 1200m
          memory: 1Gi
        limits:
          cpu: '2'
          memory: 2Gi
  status:
    phase: Running
    conditions:
    - type: Ready
      status: 'True'
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-79476c769c-g88rq
    generateName: web-79476c769c-
    namespace: shop
    generation: 1
    labels:
      app: web
      pod-template-hash: 79476c769c
    annotations:
      kubernetes.io/limit-ranger: 'LimitRanger plugin set: cpu, memory limit for container app'
    ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: web-79476c769c
      controller: true
  spec:
    nodeName: worker-2
    containers:
    - name: app
      image: web:3.2
      resources:
        requests:
          cpu: 1200m
          memory: 1Gi
        limits:
          cpu: '2'
          memory: 2Gi
  status:
    phase: Running
    conditions:
    - type: Ready
      status: 'True'
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-79476c769c-vzqd9
    generateName: web-79476c769c-
    namespace: shop
    generation: 1
    labels:
      app: web
      pod-template-hash: 79476c769c
    annotations:
      kubernetes.io/limit-ranger: 'LimitRanger plugin set: cpu, memory limit for container app'
    ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: web-79476c769c
      controller: true
  spec:
    nodeName: worker-1
    containers:
    - name: app
      image: web:3.2
      resources:
        requests:
          cpu: 1200m
          memory: 1Gi
        limits:
          cpu: '2'
          memory: 2Gi
  status:
    phase: Running
    conditions:
    - type: Ready
      status: 'True'
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    namespace: shop
    generation: 2
    annotations:
      deployment.kubernetes.io/revision: '1'
  status:
    observedGeneration: 2
    conditions:
    - type: Available
      status: 'True'
      reason: MinimumReplicasAvailable
    - type: Progressing
      status: 'True'
      reason: NewReplicaSetAvailable
    - type: ReplicaFailure
      status: 'True'
      reason: FailedCreate
      message: 'pods "web-79476c769c-zdjdz" is forbidden: exceeded quota: compute, requested: requests.cpu=1200m, used: requests.cpu=5100m, limited: requests.cpu=6'
    replicas: 3
    updatedReplicas: 3
  spec:
    template:
      metadata:
        labels:
          app: web
      spec:
        containers:
        - name: app
          image: web:3.2
          resources:
            requests:
              cpu: 1200m
              memory: 1Gi
    replicas: 4
    selector:
      matchLabels:
        app: web
    strategy:
      type: RollingUpdate
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    name: db
    namespace: shop
    generation: 1
  status:
    observedGeneration: 1
    replicas: 2
    updatedReplicas: 2
    updateRevision: db-6cf864d699
  spec:
    template:
      metadata:
        labels:
          app: db
      spec:
        containers:
        - name: postgres
          image: postgres:17
          resources:
            requests:
              cpu: 750m
              memory: 2Gi
    replicas: 2
    selector:
      matchLabels:
        app: db
    updateStrategy:
      type: RollingUpdate
      rollingUpdate: {}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-79476c769c
    namespace: shop
    generation: 2
    labels:
      app: web
      pod-template-hash: 79476c769c
    annotations:
      deployment.kubernetes.io/revision: '1'
    ownerReferences:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      controller: true
  status:
    observedGeneration: 2
    conditions:
    - type: ReplicaFailure
      status: 'True'
      reason: FailedCreate
      message: 'pods "web-79476c769c-zdjdz" is forbidden: exceeded quota: compute, requested: requests.cpu=1200m, used: requests.cpu=5100m, limited: requests.cpu=6'
    replicas: 3
  spec:
    template:
      metadata:
        labels:
          app: web
          pod-template-hash: 79476c769c
      spec:
        containers:
        - name: app
          image: web:3.2
          resources:
            requests:
              cpu: 1200m
              memory: 1Gi
    replicas: 4
    selector:
      matchLabels:
        app: web
        pod-template-hash: 79476c769c
- apiVersion: v1
  kind: Event
  metadata:
    name: web-79476c769c.18f7b1351c1db2b0
    namespace: shop
  involvedObject:
    apiVersion: apps/v1
    kind: ReplicaSet
    name: web-79476c769c
  type: Warning
  reason: FailedCreate
  message: 'pods "web-79476c769c-zdjdz" is forbidden: exceeded quota: compute, requested: requests.cpu=1200m, used: requests.cpu=5100m, limited: requests.cpu=6'
  lastTimestamp: '2027-01-04T22:23:37Z'
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-1
  status:
    allocatable:
      cpu: '4'
      memory: 16Gi
      pods: '110'
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-2
  status:
    allocatable:
      cpu: '4'
      memory: 16Gi
      pods: '110'
