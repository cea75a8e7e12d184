"""Manifest builders, so that a test states only the fields that it depends on."""


def build_object(api_version, kind, name, spec=None, **metadata):
    obj = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}}
    return obj if spec is None else obj | {"spec": spec}


def build_container(name="app", cpu=None, memory=None, limits=None, requests=None, image="app:1", **fields):
    """Return a container. `cpu` and `memory` are shorthand for entries of `requests`."""
    requests = {key: value for key, value in {"cpu": cpu, "memory": memory}.items() if value} | (requests or {})
    resources = {
        requirement_type: value for requirement_type, value in {"requests": requests, "limits": limits}.items() if value
    }
    return {"name": name, "image": image, "resources": resources, **fields}


def build_pod_spec(spec=None, **resources):
    """Return `spec` with one container built from `resources`, unless `spec` has containers."""
    return {"containers": [build_container(**resources)]} | (spec or {})


def build_pod(name="p", spec=None, **resources):
    return build_object("v1", "Pod", name, build_pod_spec(spec, **resources))


def build_pod_template(name, spec=None, annotations=None, **resources):
    metadata = {"labels": {"app": name}} | ({"annotations": annotations} if annotations else {})
    return {"metadata": metadata, "spec": build_pod_spec(spec, **resources)}


def _build_apps_workload(kind, name, replicas, fields, **pod_fields):
    spec = {"selector": {"matchLabels": {"app": name}}, "template": build_pod_template(name, **pod_fields)}
    return build_object(
        "apps/v1", kind, name, spec | ({} if replicas is None else {"replicas": replicas}) | (fields or {})
    )


def build_deployment(name="web", replicas=1, fields=None, **pod_fields):
    """Return a Deployment. `fields` go in its spec, `spec` in the pod spec, and `annotations` on the template."""
    return _build_apps_workload("Deployment", name, replicas, fields, **pod_fields)


def build_rolling_update(surge, unavailable):
    return {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}


def build_stateful_set(name="db", replicas=1, storage=None, storage_class=None, fields=None, **pod_fields):
    claims = {"volumeClaimTemplates": [build_pvc("data", storage, storage_class)]} if storage else {}
    return _build_apps_workload("StatefulSet", name, replicas, claims | (fields or {}), **pod_fields)


def build_daemon_set(name="agent", fields=None, **pod_fields):
    return _build_apps_workload("DaemonSet", name, None, fields, **pod_fields)


def build_job(name="migrate", fields=None, spec=None, **pod_fields):
    pod_template = build_pod_template(name, {"restartPolicy": "Never"} | (spec or {}), **pod_fields)
    return build_object("batch/v1", "Job", name, {"template": pod_template} | (fields or {}))


def build_cron_job(name="report", schedule="0 0 29 2 *", fields=None, **pod_fields):
    spec = {"schedule": schedule, "jobTemplate": {"spec": build_job(name, **pod_fields)["spec"]}}
    return build_object("batch/v1", "CronJob", name, spec | (fields or {}))


def build_hpa(target="web", maximum=10, minimum=1, kind="Deployment", api_version="apps/v1"):
    reference = {"apiVersion": api_version, "kind": kind, "name": target}
    spec = {"scaleTargetRef": reference, "minReplicas": minimum, "maxReplicas": maximum}
    return build_object("autoscaling/v2", "HorizontalPodAutoscaler", target, spec)


def build_pvc(name="data", storage="1Gi", storage_class=None):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage}}}
    return build_object(
        "v1",
        "PersistentVolumeClaim",
        name,
        spec | ({} if storage_class is None else {"storageClassName": storage_class}),
    )


def build_service(name="web", type="ClusterIP", ports=1, **fields):
    service_ports = [{"name": f"p{index}", "port": 80 + index} for index in range(ports)]
    return build_object("v1", "Service", name, {"type": type, "ports": service_ports, **fields})


def build_quota(hard, name="compute", **spec):
    return build_object("v1", "ResourceQuota", name, {"hard": {key: str(value) for key, value in hard.items()}, **spec})


def build_limit_range(name="defaults", type="Container", **item):
    return build_object("v1", "LimitRange", name, {"limits": [{"type": type, **item}]})


def set_metadata(obj, annotations=None, labels=None):
    """Return a copy of `obj` with its `annotations` and `labels` replaced, where given."""
    metadata = {key: value for key, value in {"annotations": annotations, "labels": labels}.items() if value}
    return obj | {"metadata": obj["metadata"] | metadata}


def set_namespace(objects, namespace="shop"):
    """Return copies of `objects` in `namespace`."""
    return [obj | {"metadata": obj["metadata"] | {"namespace": namespace}} for obj in objects]


def set_owner(obj, owner, **metadata):
    """Return a copy of `obj` that has `owner` as its controller, with `metadata` merged in."""
    references = [build_reference(owner) | {"controller": True}]
    return obj | {"metadata": obj["metadata"] | {"ownerReferences": references, **metadata}}


def build_reference(obj):
    """Return a reference to `obj`, which includes its uid if the server has assigned one."""
    fields = obj | obj["metadata"]
    return {key: fields[key] for key in ("apiVersion", "kind", "name", "uid") if key in fields}


def build_pvc_volumes(claim_name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}]}


def build_custom_resource(kind, name):
    return build_object("example.test/v1", kind, name)


def build_crd(kind, group, version="v1", plural=None, namespaced=True, **metadata):
    plural = plural or f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced" if namespaced else "Cluster",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    return build_object("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec, **metadata)


def build_cluster_object(api_version, kind, name, annotations=None, **fields):
    return build_object(api_version, kind, name, annotations=annotations or {}) | fields
