import json
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from kubectl_quota.admission.status_messages.parser import MAX_TEXT_LENGTH, RejectionMessage, parse_rejections
from kubectl_quota.findings.messages.external_causes import NextStep
from kubectl_quota.model.quantity import parse_quantity
from tests.support.data import CAUSE_BY_MESSAGE_CLASS, PASTED_ERRORS, SERVER_MESSAGES

# A validation error ends in free text, which no pattern can rejoin after a line break.
REJECTION_TEXTS = [
    case["message"]
    for case in SERVER_MESSAGES
    if "invalid-" not in CAUSE_BY_MESSAGE_CLASS.get(case["class"], "invalid-")
]


def format_rejection(name="web-x2k9q", quota="q", used=4):
    return (
        f'pods "{name}" is forbidden: exceeded quota: {quota}, requested: pods=1, used: pods={used}, limited: pods=10'
    )


def parse_quota_rejections(text):
    return [message for message in parse_rejections(text) if message.cause != "not-quota"]


@pytest.mark.parametrize("case", PASTED_ERRORS, ids=lambda case: case["id"])
def test_pasted_error_parses_to_expected_causes_and_resources(case):
    expected = [entry for entry in (case["expect"], *case.get("also", ())) if entry["cause"] != "not-quota"]
    rejections = dict.fromkeys(
        (message.cause, message.responsible.partition("/")[2] or None, message.resources)
        for message in parse_quota_rejections(case["text"])
    )
    assert list(rejections) == [(entry["cause"], entry["quota"], tuple(entry["resources"])) for entry in expected]


@pytest.mark.parametrize("case", SERVER_MESSAGES, ids=lambda case: case["class"])
def test_recorded_server_message_parses_to_its_cause(case):
    cause = CAUSE_BY_MESSAGE_CLASS.get(case["class"].removesuffix(".event").removesuffix(".kubectl"), "")
    rejections = parse_quota_rejections(case["message"])
    assert re.fullmatch(f"({cause})+", "".join(message.cause for message in rejections))
    if len(rejections) == 1:
        assert case["message"].endswith(rejections[0].text)


def test_exceeded_quota_message_yields_all_quantities():
    server_message = (
        'jobs.batch "etl" is forbidden: exceeded quota: team.a, requested: cpu=250m,memory=1Gi, '
        "used: cpu=1900m,memory=1536Mi, limited: cpu=2,memory=2G"
    )
    assert parse_rejections(f"Error creating job: {server_message}. Retrying.") == [
        RejectionMessage(
            cause="exceeded-quota",
            text=server_message,
            resources=("cpu", "memory"),
            responsible="ResourceQuota/team.a",
            rejected_kind="jobs.batch",
            name="etl",
            requested={"cpu": 250, "memory": parse_quantity("1Gi")},
            used={"cpu": 1900, "memory": parse_quantity("1536Mi")},
            limited={"cpu": 2000, "memory": parse_quantity("2G")},
        )
    ]


def test_aggregated_message_yields_one_rejection_per_cause():
    rejections = parse_rejections(
        'pods "p" is forbidden: [maximum cpu usage per Container is 1, but limit is 2, '
        "cpu max limit to request ratio per Container is 2, but provided ratio is 2.500000, "
        "maximum memory usage per Pod is 1k.  No limit is specified]"
    )
    assert [
        (message.cause, message.name, message.resources, message.requested, message.limited) for message in rejections
    ] == [
        ("limitrange-max", "p", ("cpu", "memory"), {"cpu": 2000}, {"cpu": 1000, "memory": 1_000_000}),
        ("limitrange-ratio", "p", ("cpu",), {"cpu": 2500}, {"cpu": 2000}),
    ]


REQUEST_ABOVE_LIMIT = 'spec.containers[0].resources.requests: Invalid value: "2": must be less than or equal to'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "failed quota: q: must specify cpu for: a,b; memory for: b, metadata=ListMeta()",
            {"containers": {"cpu": ("a", "b"), "memory": ("b",)}},
        ),
        ("failed quota: q: must specify cpu for: app\nThanks", {"containers": {"cpu": ("app",)}}),
        (
            'admission webhook "hrq" denied the request: exceeded hierarchical quota in namespace "org": '
            '"all", '
            "requested: cpu=1, used: cpu=2, limited: cpu=2, requested: pods=1, used: pods=3, limited: pods=3",
            {
                "responsible": "HierarchicalResourceQuota/all",
                "namespace": "org",
                "limited": {"cpu": 2000, "pods": 3000},
            },
        ),
        (
            'Operation cannot be fulfilled on clusterresourcequotas.quota.openshift.io "dept": the object',
            {"responsible": "ClusterResourceQuota/dept", "name": ""},
        ),
        (
            "requested usage of openshift.io/images exceeds the maximum limit per openshift.io/ImageStream (3 > 2)",
            {"cause": "limitrange-max", "limited": {"openshift.io/images": 2000}},
        ),
        (
            f'The Pod "p" is invalid: \n* {REQUEST_ABOVE_LIMIT} cpu limit of 1\n* {REQUEST_ABOVE_LIMIT} memory limit',
            {"rejected_kind": "Pod", "requested": {"cpu": 2000, "memory": 2000}, "limited": {"cpu": 1000}},
        ),
        (
            f'Pod "p" is invalid: [spec.containers[0].image: Required value, {REQUEST_ABOVE_LIMIT} cpu limit]',
            {"name": "p"},
        ),
        ("exceeded quota: q, requested: pods=1, used: 40, limited: 40", {"used": {"pods": 40_000}}),
        (format_rejection() + "\n3m   Warning   BackOff", {"limited": {"pods": 10_000}}),
        (format_rejection()[:-1] + "…", {"used": {"pods": 4000}, "limited": {}}),
        ('pods "p" is forbidden: exceeded quota: comp...', {"name": "p", "responsible": ""}),
        ('pods "p" is forbidden: failed quota: q: must sp', {"responsible": "ResourceQuota/q"}),
        ('pods "a" is forbidden: something else\nexceeded quota: q, requested: pods=1', {"name": ""}),
        ("reason: FailedCreate\n" + format_rejection(), {"rejected_kind": "pods"}),
        (format_rejection(quota="***"), {"responsible": "", "used": {"pods": 4000}}),
        ("failed quota: <hidden>: must specify cpu", {"responsible": "", "resources": ("cpu",)}),
        (format_rejection().replace("=", "\\u00\n3d"), {"used": {"pods": 4000}}),
        (format_rejection().replace('"', '""'), {"name": "web-x2k9q"}),
        ("OOMKilled\nmust specify limits.cpu", {"cause": "must-specify"}),
    ],
)
def test_message_variant_yields_expected_fields(text, expected):
    [message] = parse_rejections(text)
    assert {field: getattr(message, field) for field in expected} == expected


def test_duplicate_rejection_keeps_first_position_and_latest_quantities():
    log = [
        format_rejection(),
        format_rejection("web-redis"),
        format_rejection(quota="other"),
        format_rejection("web-b7zzt", used=9),
    ]
    assert [
        (message.name, message.responsible, message.used["pods"]) for message in parse_rejections("\n".join(log))
    ] == [
        ("web-b7zzt", "ResourceQuota/q", 9000),
        ("web-redis", "ResourceQuota/q", 4000),
        ("web-x2k9q", "ResourceQuota/other", 4000),
    ]


@pytest.mark.parametrize(
    ("text", "expected_hint"),
    [
        ("0/3 nodes are available: 3 Insufficient cpu.", "no node"),
        ("OOMKilled", "memory"),
        ('pods "p" is forbidden: violates PodSecurity "baseline:latest": hostPort', "Pod Security"),
        ('pods "p" is forbidden: unable to validate against any security context constraint', "constraint"),
        ('User "a b" cannot list resource "resourcequotas" in API group "" in the namespace "n"', "RBAC"),
        ('admission webhook "w.example" denied the request: you must specify limits.cpu', "policy"),
        ("ValidatingAdmissionPolicy 'a' with binding 'b' denied request: too big", "policy"),
        ("Quota 'CPUS' exceeded. Limit: 8.0", "cloud"),
        ("toomanyrequests: slow down", "registry"),
        ('pods "p" is forbidden: no PriorityClass with name high was found', "PriorityClass"),
        ('pods "p" is forbidden: pod rejected: RuntimeClass "kata" not found', "RuntimeClass"),
        ('error looking up service account n/app: serviceaccount "app" not found', "ServiceAccount"),
        ("unable to create new content in namespace n because it is being terminated", "being deleted"),
        ('Operation cannot be fulfilled on deployments.apps "quota": the object has been modified', "retry"),
    ],
)
def test_non_quota_error_yields_hint_unless_quota_rejection_is_present(text, expected_hint):
    [message] = parse_rejections(json.dumps({"message": text, "code": 403}))
    assert (message.cause, message.text, message.resources) == ("not-quota", text, ())
    assert expected_hint in str(NextStep(message.external_cause))
    assert parse_rejections(f"{text}\n{format_rejection()}") == parse_rejections(format_rejection())


@pytest.mark.parametrize(
    "text",
    [
        "",
        "exceeded quota",
        "Exceeded quota: too many mails today",
        "maximum cpu usage per hour is 3",
        "\\\ud800",
    ],
)
def test_unrelated_text_yields_no_rejection(text):
    assert parse_rejections(text) == []


def test_message_text_is_truncated_and_printable():
    [message] = parse_rejections(", ".join(["maximum cpu usage per Pod is 1, but limit is 2"] * 500))
    assert len(message.text) == MAX_TEXT_LENGTH
    assert parse_rejections("OOMKilled\x1b]0;title\x07")[0].text.isprintable()


@pytest.mark.parametrize(
    "unit",
    ["\\", " ", "\n", '"a', "maximum a", "exceeded quota: a\n", "a=1,", "1\n", "spec.", "\x1b[", 'user "'],
)
def test_long_prefix_of_partial_matches_does_not_hide_rejection(unit):
    assert parse_rejections(f"{unit * 20_000} x: {format_rejection()}")[-1] == parse_rejections(format_rejection())[0]


def parse_ignoring_spaces(text):
    """Parse `text`, and drop the spaces near punctuation and in scope lists that line wrapping makes ambiguous."""
    return [
        replace(message, text=re.sub(r"(?<=[,.:=\]]) +| +(?=[,:=]|.*[}\]]]$|]$)", "", message.text))
        for message in parse_rejections(text)
    ]


def build_line_decorator(prefix, suffix=""):
    return lambda text: "\n".join(prefix + line + suffix for line in text.split("\n"))


def wrap_at_column(text, width):
    return "\n".join(text[start : start + width] for start in range(0, len(text), width))


def wrap_at_words(text, width):
    return textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)


LINE_DECORATORS = [
    str,
    build_line_decorator("> > "),
    build_line_decorator("    ", "\r"),
    build_line_decorator("│ ", " │"),
    build_line_decorator("\x1b[31m│\x1b[0m \x1b[1m", "\x1b[0m"),
    build_line_decorator("2025-03-01T10:00:00.1234567Z "),
    build_line_decorator("[10:00:00] [deploy] "),
    build_line_decorator("api-1  | "),
    build_line_decorator("Mar  1 10:00:00 node-1 deploy[71]: "),
    build_line_decorator("E0301 10:00:00.123456       1 sync.go:27] "),
]
ENCODINGS = [
    json.dumps,
    repr,
    lambda text: json.dumps({"error": text}).replace("=", "\\u003d").replace(">", "\\u003e"),
    lambda text: re.sub(r'(?<!\\)"([\w.-]+)"', r"“\1”", text),
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    server_message=st.sampled_from(REJECTION_TEXTS),
    wrap=st.sampled_from([wrap_at_column, wrap_at_words]),
    width=st.integers(30, 140),
    decorate_lines=st.sampled_from(LINE_DECORATORS),
    encodings=st.lists(st.sampled_from(ENCODINGS), max_size=3),
)
def test_wrapped_prefixed_and_escaped_message_parses_identically(
    server_message, wrap, width, decorate_lines, encodings
):
    text = decorate_lines(wrap(f"Error: {server_message}", width) + "\nexit status 1")
    for encode in encodings:
        text = encode(text)
    assert parse_ignoring_spaces(text) == parse_ignoring_spaces(server_message) != []


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(server_message=st.sampled_from(REJECTION_TEXTS), length=st.integers(30, 200))
def test_truncated_message_yields_subset_of_original_fields(server_message, length):
    complete_messages = {message.cause: message for message in parse_rejections(server_message)}
    for partial_message in parse_rejections(server_message[:length] + "…"):
        assert partial_message.responsible in ("", complete_messages[partial_message.cause].responsible)
        assert set(partial_message.resources) <= set(complete_messages[partial_message.cause].resources)
        for field in ("requested", "used", "limited"):
            assert (
                getattr(partial_message, field).items()
                <= getattr(complete_messages[partial_message.cause], field).items()
            )
