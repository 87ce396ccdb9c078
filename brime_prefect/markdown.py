"""Remote and users' text as markdown that Prefect's UI shows without fetching or running anything.

The UI renders images, HTML, links and mermaid diagrams, and answers come from the open web. So the characters
that start any of those are escaped, which is safe under every markdown parser.
"""

import re
from urllib.parse import quote

from brime_common.errors import one_line

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ACTIVE = re.compile(r"[\\<\[\]`~&]")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_FENCE = re.compile(r" *(`{3,})[^`]*")


def literal(text: str, limit: int = 500) -> str:
    """One line with no formatting at all."""
    return _PUNCTUATION.sub(r"\\\g<0>", one_line(text, limit))


def link(title: str, url: str) -> str:
    """A link if the address is http(s), and otherwise both as text."""
    if not url.lower().startswith(("http://", "https://")):
        return literal(f"{title} {url}")
    return f"[{literal(title or url)}]({quote(one_line(url, 8000), safe='%/:?#@=&+,;')})"


def prose(text: str) -> str:
    """Keeps headings, emphasis, lists, tables and code blocks. The rest shows as it was written."""
    lines = iter(_CONTROL.sub(" ", text.replace("\r\n", "\n")).split("\n"))
    shown = []
    for line in lines:
        if opening := _FENCE.fullmatch(line):
            code = []
            for inner in lines:
                if inner.strip() == opening[1]:
                    break
                code.append(inner)
            shown.append(_code_block("\n".join(code)))
        else:
            shown.append(_ACTIVE.sub(r"\\\g<0>", line))
    return "\n".join(shown)


def _code_block(code: str) -> str:
    """A fence with no language, at the margin, that nothing inside can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"\n{fence}\n{code}\n{fence}\n"
