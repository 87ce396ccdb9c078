"""An answer's markdown as HTML, with no images, no raw HTML and no links but http(s) ones.

The parser passes HTML through, so it never sees a "<": every tag in its output is its own. That output is
regular enough to be finished with patterns.
"""

import re
from html import escape, unescape
from urllib.parse import unquote

import pyromark

from brime_common.display import without_controls
from brime_common.fields.citations import MARKER, URL, Citations
from brime_common.markdown import is_web_url, mend_bold

# Code points that Unicode keeps for a program's own use. One stands in for "<", the other breaks up syntax.
_LESS_THAN, _FILLER = "\ufdd0", "\ufdd1"

_PARSER = pyromark.Markdown(options=pyromark.Options.ENABLE_TABLES)
_CODE_OR_LINK = re.compile(r"(<code\b.*?</code>|<a .*?</a>)", re.DOTALL)
_LINK = re.compile(r'<a href="([^"]*)"[^>]*>(.*)</a>', re.DOTALL)
_HEADING = re.compile(r"<(/?)h([1-6])>")
_LINE_BREAK = re.compile(r"&lt;[Bb][Rr] ?/?&gt;")
_ADDRESS_END = re.compile(r"&[lg]t;|&quot;|[.,;:!?'’”]{1,9}$|$")
_NUMBER = re.compile(r"(†.*)|\d+")  # in 【3†page 2】 only the 3 is a source
_BLOCK = re.compile(r"<(p|h4|h5)>(.*?)</\1>", re.DOTALL)
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdcf\ufdf0-\ufefc]")
_NOT_WORDS = re.compile(r"<[^<>]*>|&\w+;|https?://[^\s<]*")


def answer_html(answer: str, citations: Citations) -> str:
    text = without_controls(answer).replace("\\<", "<").replace("<", _LESS_THAN)
    # An image becomes a link, and "[1]: address" stays a visible line.
    text = text.replace("![", f"!{_FILLER}[").replace("]:", f"]{_FILLER}:")
    html = _PARSER.html(mend_bold(text, _FILLER)).replace(_FILLER, "").replace(_LESS_THAN, "&lt;")
    html = _HEADING.sub(lambda tag: f"<{tag[1]}h{4 if tag[2] < '3' else 5}>", html)  # below the question's
    html = html.replace("<table>", '<div class="wide"><table>').replace("</table>", "</table></div>")
    html = html.replace("<br />\n", "<br>")  # a paragraph keeps its line ends too
    linker = _Linker(citations, room=100_000 + 10 * len(answer))
    pieces = _CODE_OR_LINK.split(html)
    pieces[::2] = map(linker.in_text, pieces[::2])
    pieces[1::2] = map(_checked_link, pieces[1::2])
    html = "".join(pieces)
    if _has_right_to_left(answer):
        html = _BLOCK.sub(lambda m: f'<{m[1]} dir="{direction(m[2])}">{m[2]}</{m[1]}>', html)
    return html


def direction(text: str) -> str:
    """By most of the words. A browser goes by the first letter, which is wrong for Arabic after "OPEC+"."""
    if not _has_right_to_left(text):
        return "ltr"
    words = [word for word in _NOT_WORDS.sub(" ", text).split() if any(map(str.isalpha, word))]
    return "rtl" if 2 * sum(bool(_RIGHT_TO_LEFT.search(word)) for word in words) >= len(words) else "ltr"


def _has_right_to_left(text: str) -> bool:
    return not text.isascii() and bool(_RIGHT_TO_LEFT.search(text))


def _checked_link(piece: str) -> str:
    if not (link := _LINK.fullmatch(piece)):
        return piece
    if is_web_url(unescape(link[1])):
        return f'<a href="{link[1]}">{link[2]}</a>'
    return f"[{link[2]}]({escape(without_controls(unquote(unescape(link[1]))).replace(_LESS_THAN, '<'))})"


class _Linker:
    """Links bare addresses and citations. Each citation repeats an address, so their total is bounded."""

    def __init__(self, citations: Citations, room: int) -> None:
        self._citations, self._room = citations, room
        self._markers: dict[str, str] = {}

    def in_text(self, html: str) -> str:
        html = _LINE_BREAK.sub("<br>", html)
        return MARKER.sub(self._marker, URL.sub(_address, html))

    def _marker(self, marker: re.Match[str]) -> str:
        if marker[0] not in self._markers:
            linked = _NUMBER.sub(lambda number: number[1] or self._number(number[0]), marker[0])
            self._markers[marker[0]] = f'<span class="cite">{linked}</span>'
        self._room -= len(self._markers[marker[0]])
        return (
            self._markers[marker[0]]
            if self._room > 0 and not marker[3] and "<" not in marker[0]
            else marker[0]
        )

    def _number(self, number: str) -> str:
        url = self._citations.url(int(number))
        return f'<a href="{escape(url)}">{number}</a>' if url and is_web_url(url) else number


def _address(found: re.Match[str]) -> str:
    end = next(_ADDRESS_END.finditer(found[0])).start()
    address, rest = found[0][:end], found[0][end:]
    # In its brackets an address may hold anything, such as one of the parser's tags or a citation.
    if re.search(r'[<>"\[【]', address) or not is_web_url(unescape(address)):
        return found[0]
    return f'<a href="{address}">{address}</a>{rest}'
