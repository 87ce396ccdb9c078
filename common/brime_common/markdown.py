"""Text from anywhere, as markdown that no viewer can fetch or run anything from.

Viewers parse differently, so nothing here relies on a parse: every character that could open an image, a
link, HTML, a fence or an attribute list is escaped, except in the few forms that are safe however read.
"""

import re
from urllib.parse import quote

from brime_common.display import without_controls

LONGEST_URL = 2_000

_ENTITIES = {"<": "&lt;", "&": "&amp;", "!": "&#33;", "~": "&#126;", ":": "&#58;", "|": "&#124;"}
_ACTIVE = r"[\\<\[`{] | !(?=\[) | ~(?=~) | :(?=::)"
_IN_A_LINE = re.compile(
    rf"{_ACTIVE} | [\]*|#] | !$ | ~ | &(?=\#?\w+;) | (?<![^\W_])_ | _(?![^\W_])", re.VERBOSE
)
_IN_PROSE = re.compile(
    rf"""
      \[ (?P<label>[^\[\]\n]{{1,300}}+) \]
      \( (?P<url>(?i:https?)://(?:[^\s()]|\([^\s()]{{0,200}}+\)){{1,2000}}+) \)
    | (?P<harmless> \[[0-9]{{1,3}}\](?!\s*+[(:]) | `[\w .,/=+-]{{1,100}}+` )   # a citation; plain code
    | {_ACTIVE}
    """,
    re.VERBOSE,
)


def is_web_url(url: str) -> bool:
    return (
        len(url) <= LONGEST_URL and url.isprintable() and url[:8].lower().startswith(("http://", "https://"))
    )


def literal(text: str) -> str:
    """Text with no formatting at all, for use after the start of a line."""
    return _IN_A_LINE.sub(_escaped, without_controls(text).replace("\n", " "))


def link(label: str, web_url: str) -> str:
    return f"[{literal(label)}]({quote(web_url, safe='%/:?#@=&+,;')})"


def prose(text: str) -> str:
    """Keeps headings, emphasis, lists, tables and http(s) links. The rest shows as it was written."""
    return _IN_PROSE.sub(_kept_or_escaped, without_controls(text))


def _kept_or_escaped(match: re.Match[str]) -> str:
    if match["url"]:
        return link(match["label"], match["url"])
    return match["harmless"] or _escaped(match)


def _escaped(match: re.Match[str]) -> str:
    # Older parsers know a backslash before some characters only.
    return _ENTITIES.get(match[0]) or f"\\{match[0]}"
