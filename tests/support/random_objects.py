"""Random pods and policies of similar sizes, so that many cases fall close to a limit."""

from tests.support.builders import build_object, build_quota

GPU, HUGE_PAGES = "nvidia.com/gpu", "hugepages-2Mi"
PRIORITY_CLASSES = ("random-low", "random-high", "random-usual")
RUNTIME_CLASSES = ("random-light", "random-heavy")
COMPUTE_RESOURCES = ("cpu", "memory", "ephemeral-storage")
SCOPED_KEYS = ["cpu", "memory", "pods", "count/pods", f"requests.{GPU}"] + [
    f"{requirement_type}.{name}" for requirement_type in ("requests", "limits") for name in ("cpu", "memory")
]
UNSCOPED_KEYS = [
    *("ephemeral-storage", "requests.ephemeral-storage", "limits.ephemeral-storage"),
    *(HUGE_PAGES, f"requests.{HUGE_PAGES}", f"limits.{GPU}", GPU, "count/pod"),
]


def generate_amount(rng, resource, size):
    """Return `size` units of `resource` (100m, 64Mi or one device) in a random quantity format."""
    if GPU in resource or "pod" in resource:
        return str(max(1, size // 3))
    if HUGE_PAGES in resource:
        return f"{2 * size}Mi"
    if "cpu" in resource:
        common_formats, rare_formats = (
            [f"{size}00m", size / 10],
            [f"{size}e-1", f"{size}00100u", f"{size * 100 - 1}.5m"],
        )
    else:
        common_formats, rare_formats = (
            [f"{size * 64}Mi", size << 26],
            [f"{size / 16}Gi", f"{size * 67}M", f"{size * 0.06:.2f}Gi"],
        )
    return rng.choice(rare_formats if rng.draw_boolean(0.2) else common_formats)


def generate_resources(rng, names, low, high, set_probability):
    resources = {"requests": {}, "limits": {}}
    for name in names:
        size = rng.randint(low, high)
        if name in (GPU, HUGE_PAGES):
            resources["limits"][name] = generate_amount(rng, name, size)
            if rng.draw_boolean(0.5):
                resources["requests"][name] = generate_amount(
                    rng, name, size - 3 * (size > 3 and rng.draw_boolean(0.1))
                )
            continue
        if rng.draw_boolean(set_probability):
            resources["requests"][name] = "0" if rng.draw_boolean(0.06) else generate_amount(rng, name, size)
        if rng.draw_boolean(set_probability):
            resources["limits"][name] = (
                "0" if rng.draw_boolean(0.01) else generate_amount(rng, name, size + rng.randint(0, 4))
            )
    return {requirement_type: amounts for requirement_type, amounts in resources.items() if amounts}


def generate_pod_spec(rng):
    set_probability = rng.choose_one(0, 0.5, 0.9, 1, 1)

    def generate_container(name, **fields):
        extras = [resource for resource in ("ephemeral-storage", GPU, HUGE_PAGES) if rng.draw_boolean(0.15)]
        resources = generate_resources(rng, ["cpu", "memory", *extras], 1, 5, set_probability)
        return {"name": name, "image": "app:1", "resources": resources, **fields}

    spec = {
        "containers": [generate_container(f"app-{index}") for index in range(rng.choose_one(1, 1, 2, 3))],
        "initContainers": [
            generate_container(f"init-{index}", **rng.choose_one({}, {"restartPolicy": "Always"}))
            for index in range(rng.choose_one(0, 0, 1, 2, 3))
        ],
    }
    names = rng.choose_subset(["cpu", "memory"]) + [HUGE_PAGES] * rng.draw_boolean(0.2)
    term = {"topologyKey": "zone"} | rng.choose_one({}, {"namespaces": ["other"]}, {"namespaceSelector": {}})
    rule = rng.choose_one(
        {"requiredDuringSchedulingIgnoredDuringExecution": [term]},
        {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]},
    )
    optional = {
        "resources": (0.25, generate_resources(rng, names, 6, 20, 0.6)),
        "priorityClassName": (0.4, rng.choice(PRIORITY_CLASSES)),
        "runtimeClassName": (0.25, rng.choice(RUNTIME_CLASSES)),
        "activeDeadlineSeconds": (0.2, 3600),
        "affinity": (0.25, {rng.choose_one("podAffinity", "podAntiAffinity"): rule}),
    }
    return spec | {field: value for field, (probability, value) in optional.items() if rng.draw_boolean(probability)}


def generate_class_scope(rng, scope, names):
    operator = rng.choose_one("In", "NotIn", "Exists", "DoesNotExist")
    values = rng.choose_subset(names, maximum=2) if "In" in operator else []
    return {"scopeName": scope, "operator": operator, "values": values}


def generate_quotas(rng):
    for number in range(rng.choose_one(1, 2, 2, 3, 4)):
        scopes, selected, keys = [], [], SCOPED_KEYS + UNSCOPED_KEYS
        if rng.draw_boolean(0.5):
            groups = [("Terminating", "NotTerminating"), ("BestEffort", "NotBestEffort", "NotBestEffort")]
            groups += [("CrossNamespacePodAffinity",), ("PriorityClass",), ("PriorityClass",)]
            chosen = [rng.choice(group) for group in rng.choose_subset(groups, maximum=rng.choose_one(1, 2))]
            keys = ["pods", "count/pods", f"requests.{GPU}"] if "BestEffort" in chosen else SCOPED_KEYS
            for scope in chosen:
                if scope == "PriorityClass":
                    selected.append(generate_class_scope(rng, scope, PRIORITY_CLASSES))
                elif rng.draw_boolean(0.5):
                    selected.append({"scopeName": scope, "operator": "Exists"})
                else:
                    scopes.append(scope)
        hard = {
            key: 0 if rng.draw_boolean(0.02) else generate_amount(rng, key, rng.randint(6, 24 if "pod" in key else 50))
            for key in rng.choose_subset(keys, maximum=5)
        }
        selector = {"scopeSelector": {"matchExpressions": selected}} if selected else {}
        yield build_quota(hard, f"quota-{number}", scopes=scopes, **selector)


def generate_limit_ranges(rng):
    """Yield LimitRanges that never default the same resource, because the server would apply them in random order."""
    names = [*COMPUTE_RESOURCES, *[GPU] * rng.draw_boolean(0.1)]
    rng.shuffle(names)
    count = rng.choose_one(0, 1, 1, 2)
    size_ranges = {
        "Container": {"min": (1, 1), "defaultRequest": (2, 3), "default": (4, 6), "max": (7, 10)},
        "Pod": {"min": (1, 3), "max": (12, 30)},
    }
    for number in range(count):
        items = []
        for kind, probability in (("Container", 0.5), ("Pod", 0.15))[: rng.choose_one(1, 2)]:
            item = {"type": kind}
            for name in names[number::count]:
                for field, bounds in size_ranges[kind].items():
                    if rng.draw_boolean(probability):
                        value = "1" if name == GPU else generate_amount(rng, name, rng.randint(*bounds))
                        item.setdefault(field, {})[name] = value
                if name != GPU and rng.draw_boolean(0.1):
                    item.setdefault("maxLimitRequestRatio", {})[name] = rng.choose_one("1.5", "2", "3")
            items.append(item)
        items += [{"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}}] * rng.draw_boolean(0.2)
        yield build_object("v1", "LimitRange", f"limits-{number}", {"limits": items})
