"""Reports and objects as JSON and YAML."""

import re
from copy import replace
from typing import Any

import msgspec
import yaml

from kubectl_quota.findings.report_schema import Report
from kubectl_quota.model.workload import encode_json
from kubectl_quota.output.finding_json import serialize_finding
from kubectl_quota.output.text_writer import INVISIBLE_CHARACTERS

_NOT_A_STRING = re.compile(r"[-+.0-9][-+._0-9a-fA-FxXoO]*$|[yYnN]$")
_MAX_LINE_WIDTH = 2**20


class _Dumper(yaml.CSafeDumper):
    """Quotes whatever kubectl would not read back as a string, such as 1e3, 0o17 and y."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _NOT_A_STRING, None)


def serialize_report(report: Report) -> Any:
    """Return `report` with its findings in their JSON form."""
    findings: Any = list(map(serialize_finding, report.findings))
    return replace(report, findings=findings)


def format_json(value: Any) -> str:
    text = msgspec.json.format(encode_json(value), indent=2).decode()
    if not text.isascii() or "\x7f" in text:  # JSON itself escapes only what comes before the space
        text = re.sub(f"[{INVISIBLE_CHARACTERS}]", lambda match: f"\\u{ord(match[0]):04x}", text)
    return text + "\n"


def format_yaml(value: Any) -> str:
    return yaml.dump(msgspec.json.decode(encode_json(value)), Dumper=_Dumper, sort_keys=False, width=_MAX_LINE_WIDTH)
