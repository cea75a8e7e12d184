"""Compile message templates to regular expressions that tolerate a line break at any position.

In a template `( | ) ? *` mean what they do in a regular expression, a space is any white space, `{key}` is a
placeholder or phrase below, `{name:key}` captures it, and other braces hold a raw expression. The rest is literal.
"""

import re
from functools import cache

_BREAK = r"[\n\r]?+"
# Whether a line continues the last word of the one above shows only in what follows the would-be remainder.
_TERMINATOR = r"""(?=[,;"'\]]|\.?[ ]*+(?:[\n\r]|\Z)|\.\s*+n\s?o\s|:\s*+m\s?u)"""
_NOT_TRUNCATED = r"(?![\w=]|\.\.)"
_WORD_PART = r"[\w/-]{1,253}+(?:\.[\w/-]{1,253}+){0,16}+"
_UNIT = rf"(?:{_BREAK}[kmgtpe]\n?i\b|e[+-]?\d++|[numkgtpe]|[\n\r][mkgt]{_TERMINATOR})"
_DIGITS = r"\d{1,40}+(?:\n?\.\d{1,40}+)?+"

# Repetitions are bounded and possessive, so that a search is linear in the text.
_PLACEHOLDERS = {
    "word": rf"(?>{_WORD_PART}(?:(?:\.?\n\.?{_WORD_PART}){{1,8}}{_TERMINATOR})?){_NOT_TRUNCATED}",
    "key": r"[\w./-]{1,253}+(?:[\n\r][\w./-]{1,253}+){0,8}?",  # a word that something must follow
    "amount": rf"(?>\+?\n?{_DIGITS}(?:\.?\n{_DIGITS}(?={_UNIT}?{_TERMINATOR}))?{_UNIT}?){_NOT_TRUNCATED}",
    "quoted": r"[\w.:@/\n\r-]{1,300}+",
    "quote": r"""\n?["'`]\n?""",
    "value": r"""(?:["']?[\w./-]{1,253}+["']?|resource\.quantity\{[^\n]{0,200}?"\})""",  # some servers print the struct
    "label": r"[\w-]{1,63}+",
    "user": r"""[^"'`]{1,300}+""",
    "redacted": r"[^\s,:]{0,253}+",
    "if_named": r"(?(quota)|(?!))",
    "end": _TERMINATOR,
    "scopes": r"\[(?:\s*+\{[^{}]{0,2000}+\}){1,16}+\s*+\]",
    # Stops at a quote that closes the wrapper's string.
    "rest": r"""(?:[^\n\r"]{1,300}+|"[^\n\r"]{0,120}+"(?!\w)){0,48}+""",
    # The lines after the first, up to the next log record, event row or shell prompt.
    "lines": r"""(?:\n{1,3}+(?!\w++=|[{$]|(?i:error|warning)\b|\S++ ++(?:Warning|Normal) )[^\n"]{1,600}+"""
    r"""(?:"[^\n"]{0,120}+"(?!\w)[^\n"]{0,600}+){0,8}+){1,8}+""",
}
_PHRASES = {
    "item_type": "(container|pod|persistentvolumeclaim)",
    "capsule_quota": "(resource (exceeds globalresourcequota|{key} has reached quota)|cannot exceed namespace quota)",
    "verb": "(forbidden|invalid)",
    "named": "({quota:word}|{redacted})",
    "words": "{word}(,{\\n?}{word})*",
    "compute": "(cpu|memory|ephemeral-storage|storage|hugepages-{\\d\\d?\\d?\\d?[kmg]i}|{domain})",
    "domain": r"{(?<![\w.-])[\w.-]++/[\w.-]++}",
    "required": "(limits.|requests.)?(cpu|memory|ephemeral-storage){\\b}( for: {words})?",
    "missing": "{required}((,|;) {required})*",
    "pair": r"{key} = ({amount}|{(?=[\d.]|\Z)})",  # the amount may be cut off
    "labeled_amounts": ",? (requested|used|limited): ({pair}|{amount})?(, {pair})*",
    "quantities": "{labeled_amounts}{labeled_amounts}*",
    "pod_resource": r"{(?<![\w.])spec\.resources\.(?:requests|limits|containers\[\d++\])}{\[}",
    "path": r"{(?<![\w.])s\n?p\n?e\n?c\n?\.[\w.\[\]\n\r/-]++}: ",
}


def fold_case(text: str) -> str:
    """Return `text` in lower case and of equal length, for patterns to match against.

    A break before a capital becomes a carriage return, which never continues a name.
    """
    return re.sub(r"\n(?=[A-Z])", "\r", text).lower()


def remove_whitespace(text: str) -> str:
    return text.replace(" ", "").replace("\n", "").replace("\r", "")


@cache
def get_literal_prefix(template: str) -> str:
    """Return the text that starts every match of `template`, to rule it out without compiling it."""
    return remove_whitespace(template.partition("(")[0].partition("{")[0])


@cache
def compile_template(template: str) -> re.Pattern[str]:
    # A pattern that starts with a plain character is searched for many times faster.
    return re.compile(_expand_template(template).removeprefix(_BREAK), re.ASCII)


def _expand_template(template: str) -> str:
    return re.sub(r"\{(?:(\w+):)?([^}]+)\}|.", _translate_token, template)


def _translate_token(token: re.Match[str]) -> str:
    name, placeholder = token.groups()
    if placeholder:
        body = (
            _expand_template(_PHRASES[placeholder])
            if placeholder in _PHRASES
            else _PLACEHOLDERS.get(placeholder, placeholder)
        )
        return f"(?P<{name}>{body})" if name else f"(?:{body})"
    operators = {"(": "(?:", ")": ")", "|": "|", "?": "?", "*": "{0,64}+", " ": r"\s*+"}
    return operators.get(token[0]) or _BREAK + re.escape(token[0])
