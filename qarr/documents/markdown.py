"""Extracting prose paragraphs from Markdown, by rendering it to HTML and reading the text of that."""

import html
import re
from html.parser import HTMLParser
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

# YAML front matter differs from prose between two rules: it starts with a key, and has no unindented plain line.
_YAML_KEY_LINE = r"[\w.\"'-]+(?: [\w-]+)? *:(?: .*)?\r?\n"
_FRONT_MATTER = re.compile(
    rf"\A(?:--- *\r?\n(?:#.*\n)*{_YAML_KEY_LINE}(?:{_YAML_KEY_LINE}|(?:[ \t#\]}}].*|- .*|\r)?\n)*+---"
    r"|\+\+\+ *\r?\n(?s:.*?)\n\+\+\+) *\r?$",
    re.MULTILINE,
)
_TASK_OR_FOOTNOTE_MARKER = re.compile(r"^(?:\[[ xX]\] |\[\^[\w-]{1,50}\]:)|\[(?:\d{1,3}|\^[\w-]{1,50})\]")
_ESCAPED_TERMINATOR = re.compile(r"--&gt;|&lt;/(?:script|style)&gt;")
_NON_PROSE_TAG = re.compile(r"script|style|title|pre|table|h[1-6]")
_BLOCK_TAG = re.compile(r"p|div|li|d[dt]|[uod]l|hr|blockquote|section|summary|details|figcaption|pre|table|h[1-6]")


class _ProseParser(HTMLParser):
    """Collects the text of each block element that is not inside a `_NON_PROSE_TAG` element."""

    def __init__(self) -> None:
        super().__init__()
        self.paragraphs = [""]
        self._skipped_tags: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if _BLOCK_TAG.fullmatch(tag):
            self.paragraphs.append("")
            self._skipped_tags = [name for name in self._skipped_tags if name[0] != "h"]  # Ends an unclosed heading.
        if _NON_PROSE_TAG.fullmatch(tag):
            self._skipped_tags.append(tag)
        self.handle_data(" " if tag == "br" else "")

    def handle_endtag(self, tag: str) -> None:
        if _BLOCK_TAG.fullmatch(tag):
            self.paragraphs.append("")
        if tag in self._skipped_tags:
            self._skipped_tags.remove(tag)

    def handle_data(self, data: str) -> None:
        if not self._skipped_tags:
            self.paragraphs[-1] += data


def extract_paragraphs(markdown: str) -> list[str]:
    """Return the text of each paragraph, list item and quotation, without headings, code blocks, tables or markup."""
    renderer = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = renderer.parse(_FRONT_MATTER.sub("", markdown))
    for token in tokens:
        _clear_non_prose_children(token)
    parser = _ProseParser()
    # After a blank line, the rest of a nested script or comment is rendered as Markdown, including its terminator.
    rendered = renderer.renderer.render(tokens, renderer.options, {})
    parser.feed(_ESCAPED_TERMINATOR.sub(lambda match: html.unescape(match[0]), rendered))
    parser.close()
    paragraphs = (" ".join(_TASK_OR_FOOTNOTE_MARKER.sub("", text.strip()).split()) for text in parser.paragraphs)
    return [paragraph for paragraph in paragraphs if paragraph and not paragraph.startswith("|")]


def _clear_non_prose_children(token: Token) -> None:
    """Clear autolink URLs, and unclosed inline tags such as a mention of <table>, which would hide all later text."""
    for previous, child in pairwise([token, *(token.children or ())]):
        is_url = previous.type == "link_open" and previous.markup == "autolink" and "://" in child.content
        tag = re.match(r"<(?!br\b)(\w+)", child.content.lower()) if child.type == "html_inline" else None
        if is_url or (tag and f"</{tag[1]}" not in token.content.lower()):
            child.content = ""
