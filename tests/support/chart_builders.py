"""Small Helm charts, with the template idioms of public ones."""

import yaml

from tests.support.builders import set_namespace
from tests.support.state_builders import build_quota_snapshot


def build_deployment_template(name="web", resources=None, replicas="1", spec="", metadata=""):
    """Return a Deployment's template. `resources` and `replicas` are template expressions."""
    return f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}, {metadata} }}
spec:
  replicas: {{{{ {replicas} }}}}
  {spec}
  selector: {{matchLabels: {{app: {name} }} }}
  template:
    metadata: {{labels: {{app: {name} }} }}
    spec:
      containers:
        - name: app
          image: {{{{ .Values.image | default "app:1" }}}}
          resources: {{{{ {resources or f".Values.{name}.resources"} | toJson }}}}
"""


def write_chart(directory, values, name="shop", metadata=None, **templates):
    """Write a chart with the `values` text and `templates`, by file stem, and return `directory`."""
    (directory / "templates").mkdir(parents=True)
    fields = {"apiVersion": "v2", "name": name, "version": "1.0.0", **(metadata or {})}
    (directory / "Chart.yaml").write_text(yaml.safe_dump(fields))
    (directory / "values.yaml").write_text(values)
    for stem, text in templates.items():
        (directory / "templates" / f"{stem}.yaml").write_text(text)
    return directory


def write_web_chart(directory, **templates):
    """Write a chart with 2 replicas that request 500m each, which line 5 of its values sets."""
    values = "web:\n  replicaCount: 2\n  resources:\n    requests:\n      cpu: 500m\n"
    return write_chart(
        directory, values, web=build_deployment_template(replicas=".Values.web.replicaCount"), **templates
    )


def build_shop_snapshot(hard, *objects):
    return set_namespace(build_quota_snapshot(hard, *objects))
