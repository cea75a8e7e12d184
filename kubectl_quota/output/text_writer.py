"""Paragraphs and tables for a terminal. All text passes through here, which escapes its control characters."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
lazy from tabulate import simple_separated_format, tabulate  # slow to import, and JSON needs none

# The control characters above ASCII's first 32, and those that hide, reorder or break a line.
INVISIBLE_CHARACTERS = "\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069"
_UNPRINTABLE = re.compile(f"[\x00-\x1f{INVISIBLE_CHARACTERS}\ud800-\udfff]")
_CODE_SPAN = re.compile(r"`[^`]*+`")
_ANSI_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_EIGHTHS = ("", *"▏▎▍▌▋▊▉")
_BAR_WIDTH = 10
_GUTTER = 3
_TIGHT_GUTTER = 2
_MIN_FIRST_COLUMN_WIDTH = 12
_MIN_PARAGRAPH_WIDTH = 20
_MAX_INLINE_NAME_WIDTH = 32


class Styled(NamedTuple):
    text: str
    color: str


type Cell = str | Styled
type Row = Sequence[Cell]


def get_plain_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


def escape_control_characters(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def wrap_text(text: str, width: int) -> list[str]:
    """Wrap the escaped `text` at spaces only, so that a name or a command in backticks can be copied."""
    text = _CODE_SPAN.sub(lambda span: span[0].replace(" ", "\0") if len(span[0]) < width else span[0], text)
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines] or [""]


class OutputOptions(msgspec.Struct, frozen=True):
    width: int = 100
    terminal: bool = False
    color: bool = False
    headers: bool = True
    """If false, a table is for a script, and each row stays on one line."""
    wide: bool = False
    markdown: bool = False


MARKDOWN_OPTIONS = OutputOptions(width=200, markdown=True)


class TextWriter:
    def __init__(self, options: OutputOptions) -> None:
        self.options = options
        self._lines: list[str] = []

    def __str__(self) -> str:
        text = "\n".join(self._lines).strip("\n")
        return text + "\n" if text else ""

    def add_blank_line(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def add_heading(self, text: str) -> None:
        self.add_blank_line()
        lines = wrap_text(escape_control_characters(text), self.options.width)
        self._lines += [self._apply_color(Styled(line, "bold")) for line in lines if line]

    def add_verbatim(self, text: str, label: str = "") -> None:
        self._lines.append(escape_control_characters(label + text))

    def add_paragraph(self, text: str, label: Cell = "") -> None:
        """Add `text`, wrapped with a hanging indent after `label`."""
        indent = len(get_plain_text(label))
        lines = wrap_text(escape_control_characters(text), max(_MIN_PARAGRAPH_WIDTH, self.options.width - indent))
        prefix = self._apply_color(_escape_cell(label))
        if indent + len(lines[0]) <= self.options.width:
            self._lines.append(prefix + lines.pop(0))
        elif get_plain_text(label).strip():
            self._lines.append(prefix.rstrip())
        for line in lines:  # a long name may reach into the margin
            self._lines.append(" " * min(indent, self.options.width - len(line)) + line)

    def add_table(self, header: Sequence[str] | None, rows: Iterable[Row], indent: str = "", wrap: bool = True) -> None:
        """Add `rows` without truncation. With `wrap`, titles and outer cells take more lines to fit the width."""
        titles = [[Styled(title, "dim") for title in header]] if header and self.options.headers else []
        cells = [[_escape_cell(cell) for cell in row] for row in (*titles, *rows)]
        width = self.options.width - len(indent)
        if not (wrap and self.options.headers) or _measure_table(cells, _GUTTER) <= width:
            lines = self._align_columns(cells, _GUTTER)
        else:
            if titles and _measure_table(cells, _TIGHT_GUTTER) > width:
                cells = _stack_titles(cells)
            lines = list(self._wrap_table(cells, width - (len(cells[0]) - 1) * _TIGHT_GUTTER))
        self._lines += [indent + line for line in lines]

    def get_remaining_width(self, rows: Sequence[Row]) -> int:
        """Return the width that is left for one more column in `rows`."""
        cells = [[_escape_cell(cell) for cell in row] for row in rows]
        return self.options.width - _measure_table(cells, _GUTTER) - _GUTTER

    def format_bar(self, percent: float) -> str:
        whole, eighths = divmod(int(min(percent, 100) * _BAR_WIDTH * 8 / 100), 8)
        if self.options.terminal:
            return ("█" * whole + _EIGHTHS[eighths]).ljust(_BAR_WIDTH)
        return ("#" * whole).ljust(_BAR_WIDTH, ".")

    def _apply_color(self, cell: Styled) -> str:
        code = _ANSI_CODES.get(cell.color) if self.options.color and cell.text else None
        return f"\x1b[{code}m{cell.text}\x1b[0m" if code else cell.text

    def _align_columns(self, rows: Sequence[Sequence[Styled]], gutter: int) -> list[str]:
        text = tabulate(
            [[self._apply_color(cell) for cell in row] for row in rows],
            tablefmt=simple_separated_format(" " * gutter),
            disable_numparse=True,
            preserve_whitespace=True,
        )
        return [line.rstrip() for line in text.splitlines()]

    def _wrap_table(self, rows: Sequence[Sequence[Styled]], width: int) -> Iterator[str]:
        """Yield the lines of `rows`, wrapped to `width`, which excludes the gutters."""
        widths, blank = _measure_columns(rows), Styled("", "")
        outer_width = width - sum(widths[1:-1])
        longest_word = max((len(word) for row in rows for word in row[-1].text.split()), default=0)
        # A name up to _MAX_INLINE_NAME_WIDTH stays in its row even if the last cell must wrap.
        max_first_width = max(
            _MIN_FIRST_COLUMN_WIDTH, min(_MAX_INLINE_NAME_WIDTH, outer_width - longest_word), outer_width - widths[-1]
        )
        first_width = max((len(row[0].text) for row in rows if len(row[0].text) <= max_first_width), default=0)
        is_last_below = outer_width - first_width < longest_word
        wrapped_rows: list[list[Styled]] = []
        extra_lines: dict[int, list[Styled]] = defaultdict(list)  # by the index of the row that they precede
        for first, *middle, last in rows:
            if len(first.text) > max_first_width:
                extra_lines[len(wrapped_rows)].append(first)
                first = blank
            if is_last_below:
                wrapped_rows.append([first, *middle])
                lines = wrap_text(last.text, max(_MIN_PARAGRAPH_WIDTH, width))
                extra_lines[len(wrapped_rows)] += (Styled(f"  {line}", last.color) for line in lines if line)
                continue
            for line in wrap_text(last.text, max(1, outer_width - first_width)):
                wrapped_rows.append([first, *middle, Styled(line, last.color)])
                first, middle = blank, [blank] * len(middle)
        for index, line in enumerate(self._align_columns(wrapped_rows, _TIGHT_GUTTER)):
            yield from map(self._apply_color, extra_lines[index])
            yield line
        yield from map(self._apply_color, extra_lines[len(wrapped_rows)])


def _escape_cell(cell: Cell) -> Styled:
    return Styled(escape_control_characters(get_plain_text(cell)), "" if isinstance(cell, str) else cell.color)


def _measure_columns(rows: Sequence[Sequence[Styled]]) -> list[int]:
    return [max(len(cell.text) for cell in column) for column in zip(*rows, strict=True)]


def _measure_table(rows: Sequence[Sequence[Styled]], gutter: int) -> int:
    return sum(width + gutter for width in _measure_columns(rows)) - gutter


def _stack_titles(rows: list[list[Styled]]) -> list[list[Styled]]:
    """Return `rows` with each title of the first on two lines, if it is wider than the cells below it."""
    titles, *body = rows
    stacked = []
    for (title, color), cell_width in zip(titles, _measure_columns(body or rows), strict=True):
        splits = [(title[:index], title[index + 1 :]) for index, character in enumerate(title) if character == " "]
        lines = min([("", title), *splits], key=lambda lines: max(cell_width, *map(len, lines)))
        stacked.append([Styled(line, color) for line in lines])
    upper, lower = map(list, zip(*stacked, strict=True))
    return [upper, lower, *body] if any(cell.text for cell in upper) else rows
