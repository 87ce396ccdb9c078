"""An answer's markdown as HTML, with no images, no raw HTML and no links but http(s) ones."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup

from brime_common.batch.report.outline import Entry
from brime_common.markdown import is_web_url

_CITATION = re.compile(r"\[([1-9][0-9]{0,2})\]")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_web_url(url)


class _Renderer(RendererHTML):
    def text(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """Link each citation, such as [2], to that source."""
        entry, token = env["entry"], tokens[idx]

        def linked(citation: re.Match[str]) -> str:
            if int(citation[1]) > len(entry.sources):
                return citation[0]
            return f'<a class="cite" href="#q{entry.number}-{citation[1]}">{citation[0]}</a>'

        text = escape(token.content, quote=False)
        return text if token.level else _CITATION.sub(linked, text)  # a nested one may be inside a link

    def link_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """The parser takes `[a]()` for a link without asking `validateLink`."""
        env["in_link"] = bool(tokens[idx].attrGet("href"))
        return self.renderToken(tokens, idx, options, env) if env["in_link"] else "["

    def link_close(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return "</a>" if env["in_link"] else "]()"

    def heading_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return "<h4>"  # below the question's own heading

    def heading_close(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return "</h4>\n"


# References are off because each use would repeat a URL of any length.
_PARSER = _Parser("js-default", {"maxNesting": 20}, renderer_cls=_Renderer).disable(["image", "reference"])


def answer_html(entry: Entry) -> Markup:
    if _is_slow_to_parse(entry.answer):
        return Markup('<p class="verbatim">{}</p>').format(entry.answer)
    return Markup(_PARSER.render(entry.answer, {"entry": entry}))


def _is_slow_to_parse(text: str) -> bool:
    """The parser looks far ahead from each bracket, and pads each line under a table to the table's width."""
    lines = text.splitlines()
    widest = max((line.count("|") for line in lines), default=0)
    return text.count("[") > 1_000 or len(lines) > 2_000 or widest * len(lines) > 10_000
