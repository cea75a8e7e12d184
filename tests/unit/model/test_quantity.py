import contextlib
import re
from fractions import Fraction
from itertools import combinations

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kubectl_quota.model.quantity import ONE, build_quantity, format_quantities, parse_quantity

deterministic = settings(deadline=None, database=None, derandomize=True, max_examples=150)

UNITS = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": 1}
UNITS |= {suffix: 1000**power for power, suffix in enumerate("kMGTPE", 1)}
UNITS |= {f"{suffix}i": 1024**power for power, suffix in enumerate("KMGTPE", 1)}
resources = st.sampled_from(["requests.cpu", "limits.memory", "pods"])
amounts = st.builds(
    lambda index, unit: int(index * unit * ONE), st.integers(0, 5000), st.sampled_from([*UNITS.values()])
)


def parse_exact(text):
    number, suffix = re.fullmatch(r"([-0-9.]+)(\w*)", text).groups()
    return Fraction(number) * UNITS[suffix] * ONE


@deterministic
@given(st.decimals(0, 7, places=6), st.sampled_from([*UNITS]))
def test_parse_rounds_up_to_milli_unit(number, suffix):
    text = f"{number:f}{suffix}"
    assert 0 <= parse_quantity(text) - parse_exact(text) < 1


@deterministic
@given(resources, amounts)
@example("limits.memory", 2**70 * ONE)
def test_formatted_quantity_parses_to_same_value(resource, value):
    assert parse_quantity(str(build_quantity(resource, value))) == value


@deterministic
@given(
    st.integers(1, 100),
    st.sampled_from(["", ".5", "m", "E", "Ei"]) | st.integers(-110, 110).map("e{}".format),
)
@example(40, "e100")
@example(96, ".5")
@example(100, "")
def test_parsed_quantity_round_trips_through_str(digits, suffix):
    value = parse_quantity("0")
    with contextlib.suppress(ValueError):
        value = parse_quantity("9" * digits + suffix)
    assert parse_quantity(str(value)) == value


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("1.5Gi", "1536Mi"),
        ("1000", "1k"),
        ("1.5", "1500m"),
        ("1n", "1m"),
        ("Gi", "0"),
        ("8Ei", str(2**63 - 1)),
    ],
)
def test_quantity_prints_in_canonical_form(text, printed):
    assert str(parse_quantity(text)) == printed


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [("", "not a"), ("1GB", "not a"), ("\u0661", "not a"), ("-1", "negative"), ("1e999999999", "digits")],
)
def test_invalid_quantity_error_names_reason(text, expected_error):
    with pytest.raises(ValueError, match=expected_error):
        parse_quantity(text)


@deterministic
@given(resources, amounts, amounts, st.integers(-2000, 2000))
def test_formatting_preserves_order_of_distinct_values(resource, hard, other, excess):
    values = [hard, hard + excess, -excess, other]
    displayed = dict(zip(values, map(parse_exact, format_quantities(resource, *values)), strict=True)) | {0: 0}
    assert all(displayed[low] < displayed[high] for low, high in combinations(sorted(displayed), 2))


@deterministic
@given(resources, st.lists(amounts, min_size=1, max_size=4))
def test_quantities_formatted_together_share_one_unit(resource, values):
    assert len({text.lstrip("0123456789.") for text in format_quantities(resource, *values) if text != "0"}) <= 1


@pytest.mark.parametrize(
    ("resource", "written", "expected"),
    [
        ("cpu", "3950m 4 50m", "3.95 4 0.05"),
        ("cpu", "350m 0", "350m 0"),
        ("memory", "0.1Gi", "102.4Mi"),
        ("memory", "1500M 2G", "1.5G 2G"),
        ("memory", "1G 1Gi", "953.67Mi 1024Mi"),
        ("memory", "4097Mi 4Gi 1365Mi", "4.001Gi 4Gi 1.33Gi"),
        ("memory", "1365Mi 8Gi 1Mi", "1.33Gi 8Gi 0.001Gi"),
        ("pods", "2k", "2000"),
    ],
)
def test_precision_increases_only_for_values_that_would_collide(resource, written, expected):
    assert format_quantities(resource, *map(parse_quantity, written.split())) == expected.split()
