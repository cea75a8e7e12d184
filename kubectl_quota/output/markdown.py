"""GitHub-flavored Markdown in which text from users and the cluster stays text."""

import re
from collections.abc import Iterable, Sequence

from kubectl_quota.output.text_writer import Row, escape_control_characters, get_plain_text


def escape_markdown(text: str) -> str:
    """Escape `text` so that it cannot become markup, a link, a mention or a new cell."""
    escaped = re.sub(r"([\\`*_\[\]<>|~&#$!])", r"\\\1", escape_control_characters(text))
    return escaped.replace("@", "@\u200b").replace("://", ":\u200b//").replace("www.", "www\u200b.")


def format_markdown_table(header: Sequence[str], rows: Iterable[Row]) -> str:
    titles, *cells = ([escape_markdown(get_plain_text(cell)) for cell in row] for row in (header, *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *cells))


def format_code_block(*lines: str, language: str = "sh") -> str:
    """Return `lines` as a fenced block, indented to stay inside a list item."""
    # A fence must be longer than any run of backticks inside it.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", " ".join(lines)))])
    return "\n".join(f"  {escape_control_characters(line)}" for line in (fence + language, *lines, fence))
