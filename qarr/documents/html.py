"""Extracting all visible text from HTML. A main-content extractor would drop short pages, sidebars and footers."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from qarr.documents.fragments import Boundary, Fragment, join_fragments

_INVISIBLE_TAG = re.compile("script|style|title|template|noscript|noembed|noframes|iframe|del|datalist")
_INVISIBLE_STYLE = re.compile(r"(?<![\w-])display\s*:\s*none", re.IGNORECASE)
_BLOCK_TAGS = (
    "address article aside blockquote body caption center details dialog div dl fieldset figcaption figure footer "
    "form h1 h2 h3 h4 h5 h6 header hr legend li main menu nav ol p pre section summary ul dt"
)
_BOUNDARIES = {
    **dict.fromkeys(_BLOCK_TAGS.split(), Boundary.PARAGRAPH),
    **dict.fromkeys(("button", "dd", "img", "input", "option", "textarea", "text"), Boundary.SPACE),
    **{"td": Boundary.CELL, "th": Boundary.CELL, "tr": Boundary.ROW, "table": Boundary.TABLE},
}


def extract_html_text(markup: str) -> str:
    body = LexborHTMLParser(markup).body
    return join_fragments(_iterate_fragments(body)) if body else ""


def _iterate_fragments(body: LexborNode) -> Iterator[Fragment]:
    # An explicit stack, because unclosed tags can nest deeper than the recursion limit.
    stack: list[tuple[LexborNode | Boundary, bool]] = [(body, False)]
    while stack:
        node, is_preformatted = stack.pop()
        if isinstance(node, Boundary):
            yield node
        elif node.is_text_node:
            text = node.text_content or ""
            for index, line in enumerate(text.split("\n") if is_preformatted else [text]):
                yield from (Boundary.LINE, line) if index else (line,)
        elif node.tag == "br":
            yield Boundary.LINE
        # Scripts reveal a hidden <body> after loading.
        elif node is body or (node.is_element_node and not _is_invisible(node)):
            if boundary := _BOUNDARIES.get(node.tag or ""):
                yield boundary
                stack.append((boundary, False))
            children = reversed(list(node.iter(include_text=True)))
            stack.extend((child, is_preformatted or node.tag == "pre") for child in children)


def _is_invisible(element: LexborNode) -> bool:
    attributes = element.attributes
    is_hidden = "hidden" in attributes and attributes["hidden"] != "until-found"
    is_hidden = is_hidden or bool(_INVISIBLE_STYLE.search(attributes.get("style") or ""))
    return is_hidden or bool(_INVISIBLE_TAG.fullmatch(element.tag or ""))
