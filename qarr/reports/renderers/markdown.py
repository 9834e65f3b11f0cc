"""Render Markdown, escaping all text from the data."""

import re

from tabulate import tabulate

from qarr.reports.tables import Part, Table
from qarr.text.sanitization import sanitize_line

_SPECIAL_CHARACTER = re.compile(r"[\\`*_\[\]<>|$&~#]")
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?=\s|$|-)")
_CELL_FORMATS = {"best": "**{}**", "published": "*{}*", "heading": "**{}**", None: "{}"}


def render_markdown(parts: list[Part], notices: list[str]) -> str:
    blocks = list(map(_escape_text, notices))
    for part in parts:
        blocks.append(f"## {_escape_text(part.title)}")
        for table in part.tables:
            blocks += [f"### {_escape_text(table.title)}", _render_table(table), *map(_escape_text, table.notes)]
        for title, text in part.summaries:
            blocks += [f"### {_escape_text(title)}", _escape_text(text)]
        if part.caveats:
            blocks += ["### Caveats", "\n".join(f"- {_escape_text(caveat)}" for caveat in part.caveats)]
    return "\n\n".join(blocks) + "\n"


def _render_table(table: Table) -> str:
    rows = table.format_rows(lambda text, style: _CELL_FORMATS[style].format(_escape_text(text)))
    header = list(map(_escape_text, table.header))
    return tabulate(rows, header, "pipe", disable_numparse=True, colalign=table.alignments)


def _escape_text(text: str) -> str:
    return _LIST_MARKER.sub(r"\1\\\2", _SPECIAL_CHARACTER.sub(r"\\\g<0>", sanitize_line(text, keep_marks=True).strip()))
