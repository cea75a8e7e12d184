"""Remove the escaping of terminals, loggers and chats. Line breaks stay, since only a pattern can rejoin them."""

import re

# Applied in order, once every run of backslashes is a single one.
_ESCAPES = {
    '\\"': '"', "\\'": "'", "\\/": "/", "\\r": "\r", "\\n": "\n", "\\t": " ", "\\033": "\x1b",
    "\\e[": "\x1b[",
    "&amp;": "&", "&quot;": '"', "&#34;": '"', "&#39;": "'", "&lt;": "<", "&gt;": ">", "&nbsp;": " ",
}  # fmt: skip
_CODE_POINT = r"\\\n?(?:u((?:\n?[0-9a-fA-F]){4})|x([0-9a-fA-F]{2}))"
_TYPOGRAPHY = {
    "\u201c": '"', "\u201d": '"', "\u201e": '"', "\u2018": "'", "\u2019": "'", "\u2026": "...",
    "\u00a0": " ", "\u200b": "",
}  # fmt: skip
_ANSI_COLOR = r"\x1b[\[(][0-9;?]{0,40}[A-Za-z]"
# Anything beyond ASCII is "?" by then, so the last three are the right edge of a box.
_LINE_ENDS = {"\r\n": "\n", "\r": "\n", "\t": " ", "\\\n": "\n", " |\n": "\n", " ?\n": "\n", "?\n": "\n"}
_LINE_PREFIX = r"""(?x)\n(?:
    [ >|?#\\]++ | [*+-][ ] | //                                               # indents, quotes and boxes
  | \[?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2}[ ]+\d\d?[ ]|[IWEF]\d{4}[ ])?
    \d\d:\d\d:\d\d[\d.,:+Z-]*+\]?(?:[ ]std(?:out|err)[ ][FP])?                # timestamps
  | \[[\w./:@-]{1,120}+[ ]?\]:?[ ] | [\w.-]{1,63}+[ ]++\|[ ]                  # the name of the line's source
  | [\w.-]{1,63}+[ ][\w.-]{1,63}+(?:\[\d++\]:|:\d++\])[ ]                     # the same in syslog and klog
  | (?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR):?[ ]
){1,8}+"""


def unescape_text(text: str) -> str:
    """Return `text` in ASCII, without nested escapes, color codes or line prefixes."""
    while "\\\\" in text:
        text = text.replace("\\\\", "\\")
    if "\\" in text:
        text = re.sub(_CODE_POINT, _decode_code_point, text)
    text = _replace_all(text, _TYPOGRAPHY).encode("ascii", "replace").decode()
    text = _replace_all(text, _ESCAPES)
    if '""' in text:
        text = re.sub(r'""([\w.:-]++)""', r'"\1"', text)  # CSV
    if "\x1b" in text:
        text = re.sub(_ANSI_COLOR, "", text)
    text = _replace_all(text, _LINE_ENDS)
    return re.sub(_LINE_PREFIX, "\n", text) if "\n" in text else text


def _decode_code_point(escape: re.Match[str]) -> str:
    return chr(int((escape[1] or escape[2]).replace("\n", ""), 16))


def _replace_all(text: str, table: dict[str, str]) -> str:
    for old, new in table.items():
        if old[0] in text:  # much faster than a search for the whole string
            text = text.replace(old, new)
    return text
