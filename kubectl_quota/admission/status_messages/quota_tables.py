"""Parse the tables that `kubectl describe quota`, `describe namespace` and `get quota` print."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from kubectl_quota.model.quantity import parse_quantity

_AMOUNT = r"\d[\w.]{0,30}+"
_KEY = r"[a-z][\w./-]{0,252}+"
_DESCRIBE_FIELD = re.compile(r"(Name|Namespace): ++([\w.-]{1,253}+)")
_DESCRIBE_ROW = re.compile(rf"({_KEY}) ++({_AMOUNT}) ++({_AMOUNT})")
_GET_ROW = re.compile(r"[\w.-]{1,253}+ ")
_GET_ITEM = re.compile(rf"(?<= )({_KEY}): ({_AMOUNT})/({_AMOUNT})")


class QuotaTable(NamedTuple):
    namespace: str
    name: str
    used: dict[str, int]
    hard: dict[str, int]


def parse_quota_tables(text: str) -> Iterator[QuotaTable]:
    tables: list[QuotaTable] = []
    fields: dict[str, str] = {}
    described: QuotaTable | None = None
    has_namespace_column = False
    has_header = "Hard" in text or "REQUEST" in text
    for line in map(str.strip, text.splitlines() if has_header else ()):
        columns = line.split(maxsplit=3)
        if described and (row := _DESCRIBE_ROW.fullmatch(line)):
            _add_rows(described, [row.groups()])
        elif field := _DESCRIBE_FIELD.fullmatch(line):
            fields[field[1]], described = field[2], None
        elif columns == ["Resource", "Used", "Hard"]:
            described = QuotaTable(fields.get("Namespace", ""), fields.pop("Name", ""), {}, {})
            tables.append(described)
        elif "NAME" in columns[:2]:
            has_namespace_column = columns[0] == "NAMESPACE"
        elif _GET_ROW.prefixmatch(line) and (items := _GET_ITEM.findall(line)):
            tables.append(QuotaTable(columns[0] * has_namespace_column, columns[has_namespace_column], {}, {}))
            _add_rows(tables[-1], items)
    return (table for table in tables if table.hard)


def _add_rows(table: QuotaTable, rows: Iterable[tuple[str, ...]]) -> None:
    for key, used, hard in rows:
        with suppress(ValueError):
            table.used[key], table.hard[key] = parse_quantity(used), parse_quantity(hard)
