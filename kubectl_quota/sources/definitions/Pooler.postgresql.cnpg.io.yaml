# From cloudnative-pg/cloudnative-pg, pkg/specs/pgbouncer/deployments.go.
group: postgresql.cnpg.io
kind: Pooler
versions: [v1]
podSets:
  - labels:
      cnpg.io/poolerName: "{metadata.name}"
    replicas: spec.instances
    template: spec.template
    containers:
      - {name: pgbouncer, overriddenByTemplate: true}
      - name: bootstrap-controller
        type: init
        resources: "merge(spec.template.spec.resources || `{}`)" # a copy, as they are also the pod's
        overriddenByTemplate: true
    update: {type: RollingUpdate, strategy: spec.deploymentStrategy}
objects:
  - {kind: Deployment, name: "{metadata.name}"}
  - kind: Service
    name: "{metadata.name}"
    spec: "merge(`{\"ports\": [{}]}`, spec.serviceTemplate.spec || `{}`)"
