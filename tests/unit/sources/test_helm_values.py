from hypothesis import given, settings
from hypothesis import strategies as st

from kubectl_quota.sources.helm.values import Values, format_key, parse_key, parse_set_flag, parse_values_file

NAMES = st.text("ab.,=[\\/ -", min_size=1, max_size=5)


@settings(derandomize=True, max_examples=200)
@given(NAMES, st.lists(NAMES | st.integers(0, 20), max_size=4))
def test_key_survives_formatting_and_parsing(first, rest):
    key = (first, *rest)
    assert parse_key(format_key(key)) == key
    assert parse_set_flag("--set", f"z={{1,2}},{format_key(key)}=1\\,5").leaves[key] == "1,5"


def test_mappings_merge_and_lists_replace():
    layers = parse_values_file("f", b"a: {b: 1, c: 2}\nd: [1, 2]\ne: {f: 1}\n---\na: {b: 3}\nd: [4]\ne: null\n")
    values = Values(list(layers))
    assert values.tree == {"a": {"b": 3, "c": 2}, "d": {0: 4}, "e": None}
    assert [str(values.locate_key(key)) for key in [("a", "b"), ("a", "c")]] == ["f:5", "f:1"]


def test_only_list_from_user_is_settable():
    (layer,) = parse_values_file("f", b"sidecars: [{cpu: 1}]\n")
    assert Values([layer]).is_settable(("sidecars", 0, "cpu"))
    assert not Values([layer._replace(is_default=True)]).is_settable(("sidecars", 0, "cpu"))
