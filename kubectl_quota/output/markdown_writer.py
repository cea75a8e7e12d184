"""A `TextWriter` that emits Markdown, so that one printer serves both formats."""

from collections.abc import Iterable, Sequence
from typing import override

from kubectl_quota.output.markdown import escape_markdown, format_markdown_table
from kubectl_quota.output.text_writer import (
    Cell,
    OutputOptions,
    Row,
    TextWriter,
    escape_control_characters,
    get_plain_text,
)

_CODE_INDENT = " " * 6  # a code block inside a list item


class MarkdownWriter(TextWriter):
    @override
    def add_heading(self, text: str) -> None:
        self._add_block(text and f"### {escape_markdown(text)}")

    @override
    def add_verbatim(self, text: str, label: str = "") -> None:
        self._lines += [f"- **{escape_markdown(label.strip())}**"] if label.strip() else []
        if not self._lines or not self._lines[-1].startswith(_CODE_INDENT):
            self.add_blank_line()
        self._lines.append(_CODE_INDENT + escape_control_characters(text))

    @override
    def add_paragraph(self, text: str, label: Cell = "") -> None:
        """Add `text` as a list item if it has a `label`, or as a line of the last item if `label` is blank."""
        title = get_plain_text(label)
        if title.strip():
            self._lines.append(f"- **{escape_markdown(title.strip())}**: {escape_markdown(text)}")
        elif title:
            self._lines.append(f"  {escape_markdown(text)}")
        else:
            self._add_block(escape_markdown(text))

    @override
    def add_table(self, header: Sequence[str] | None, rows: Iterable[Row], indent: str = "", wrap: bool = True) -> None:
        cells = list(rows)
        self._add_block(format_markdown_table(header or [""] * len(cells[0]), cells) if cells else "")

    @override
    def format_bar(self, percent: float) -> str:
        return ""

    def _add_block(self, text: str) -> None:
        self.add_blank_line()
        self._lines += [text, ""] if text else []


def create_writer(options: OutputOptions) -> TextWriter:
    return MarkdownWriter(options) if options.markdown else TextWriter(options)
