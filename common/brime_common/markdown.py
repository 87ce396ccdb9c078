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
# Each pattern first looks ahead for its opening characters, which makes it several times quicker.
_IN_A_LINE = re.compile(
    rf"""(?=[\\<\[`{{!~:\]*|\#&_])
    (?: {_ACTIVE} | [\]*|\#] | !$ | ~ | &(?=\#?\w+;) | (?<![^\W_])_ | _(?![^\W_]) )""",
    re.VERBOSE,
)
_IN_PROSE = re.compile(
    rf"""(?=[\\<\[`{{!~:]) (?! \[[0-9]{{1,3}}\](?!\s*+[(:]) ) (?:   # a citation stays as it is
      \[ (?P<label>[^\[\]\n]{{1,300}}+) \]
      \( (?P<url>(?i:https?)://(?:[^\s()]|\([^\s()]{{0,200}}+\)){{1,2000}}+) \)
    | (?P<code> `[\w .,/=+-]{{1,100}}+` )
    | {_ACTIVE}
    )""",
    re.VERBOSE,
)
_BOLD = re.compile(r"\*\*([^\s*][^*\n]{0,500}+)(?<!\s)\*\*")
_LINE_BREAK = re.compile(r"<[Bb][Rr] ?/?>")


def is_web_url(url: str) -> bool:
    return (
        len(url) <= LONGEST_URL and url.isprintable() and url[:8].lower().startswith(("http://", "https://"))
    )


def literal(text: str) -> str:
    """Text with no formatting at all, for use after the start of a line."""
    return _IN_A_LINE.sub(_escaped, text if text.isprintable() else without_controls(text).replace("\n", " "))


def link(label: str, web_url: str) -> str:
    return f"[{literal(label)}]({quote(web_url, safe='%/:?#@=&+,;')})"


def prose(text: str) -> str:
    """Keeps headings, emphasis, lists, tables and http(s) links. The rest shows as it was written."""
    text = _LINE_BREAK.sub(" ", without_controls(text))  # a table's cell has no other way to break a line
    return _IN_PROSE.sub(_kept_or_escaped, mend_bold(text, "\u2060"))


def mend_bold(text: str, filler: str) -> str:
    """Markdown sees no bold in を**0.5%**に, where a mark stands between punctuation and a letter.

    An invisible `filler` on the inner side of that mark counts as a letter.
    """

    def mended(match: re.Match[str]) -> str:
        inner, (start, end) = match[1], match.span()
        opening = filler if text[start - 1 : start].isalnum() and not inner[0].isalnum() else ""
        closing = filler if text[end : end + 1].isalnum() and not inner[-1].isalnum() else ""
        return f"**{opening}{inner}{closing}**"

    return _BOLD.sub(mended, text)


def _kept_or_escaped(match: re.Match[str]) -> str:
    if match["url"]:
        return link(match["label"], match["url"])
    return match["code"] or _escaped(match)


def _escaped(match: re.Match[str]) -> str:
    # Older parsers know a backslash before some characters only.
    return _ENTITIES.get(match[0]) or f"\\{match[0]}"
