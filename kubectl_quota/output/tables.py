"""Tables whose rows are keyed by column title, and lists that are cut to their first items."""

from collections import defaultdict
from collections.abc import Sequence

from kubectl_quota.findings.text_format import format_count
from kubectl_quota.model.quantity import ONE, format_quantities, format_quantity, is_bytes
from kubectl_quota.output.text_writer import Cell, TextWriter, get_plain_text

type Columns = dict[str, Cell]
"""One row, by the title of each column."""

EMPTY_CELL = "-"
MAX_ROWS = 15


def write_table(
    writer: TextWriter, rows: Sequence[Columns], heading: str = "", row_prefix: Sequence[str] = (), wrap: bool = True
) -> None:
    """Write `rows` without their empty columns. Without headers, keep those and start rows with `row_prefix`."""
    if not writer.options.headers:
        writer.add_table(None, ([*row_prefix, *row.values()] for row in rows))
        return
    writer.add_heading(heading)
    if rows:
        titles = [title for title in rows[0] if any(get_plain_text(row[title]) != EMPTY_CELL for row in rows)]
        writer.add_table(titles, ([row[title] for title in titles] for row in rows), wrap=wrap)


def limit_items[T](writer: TextWriter, items: Sequence[T], max_count: int = MAX_ROWS) -> Sequence[T]:
    """Return the first `max_count` of `items`, or all of them for -o wide and --no-headers."""
    return items if writer.options.wide or not writer.options.headers else items[:max_count]


def write_hidden_count(writer: TextWriter, hidden_count: int, noun: str, label: Cell = "") -> None:
    if hidden_count:
        writer.add_paragraph(f"... and {format_count(hidden_count, f'more {noun}')}; -o wide shows all.", label)


def format_optional_amount(resource: str, amount: int | None) -> str:
    return EMPTY_CELL if amount is None else format_quantity(resource, amount)


def format_amounts(resource: str, *amounts: int) -> list[str]:
    """Format `amounts` of `resource`. Byte counts share a unit only with those of their magnitude: 48Mi of 8Gi."""
    groups: dict[int, list[int]] = defaultdict(list)
    for amount in amounts:
        groups[(abs(amount // ONE).bit_length() - 1) // 10 if is_bytes(resource) else 0].append(amount)
    texts = dict(*zip(group, format_quantities(resource, *group), strict=True) for group in groups.values())
    return [texts[amount] for amount in amounts]
