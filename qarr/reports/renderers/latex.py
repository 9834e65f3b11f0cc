"""Render LaTeX for `\\input`, escaping all text from the data."""

import re

from qarr.reports.tables import CellStyle, Part, Table
from qarr.text.sanitization import sanitize_line

DEFAULT_LABEL = "tab:qarr-results"

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # A row that starts with [ or * would be read as an argument of the \\ before it.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", "±": r"$\pm$", "\ufffd": "?"}
    | {"↑": r"$^\uparrow$", "↓": r"$^\downarrow$"}
    # pdfLaTeX declares these characters, but its default font encoding lacks them.
    | {character: rf"{{\fontencoding{{T1}}\selectfont {character}}}" for character in "«»‹›‚„ÐðÞþĐđŊŋĄąĘęĮįŲųǪǫ˛"}
)
_BEYOND_LATIN_1 = re.compile(r"[^\x00-\xff]")
# pdfLaTeX stops at a character that no loaded package declares, so its code point is printed instead.
_CHARACTER_MACRO = (
    r"\providecommand{\qarrchar}[2]{\ifdefined\Umathcode#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else(U+#2)\fi\fi}"
)
_CELL_FORMATS = {"best": r"\textbf{%s}", "published": r"\textit{%s}", "heading": "\\midrule\n\\textsc{%s}", None: "%s"}
_TRAILING_MARK = re.compile(r"(?<=\d)\$\^\\\w+\$(?=\}?$)")


def render_latex(parts: list[Part], notices: list[str]) -> str:
    """Return a float for each table. Each caption repeats the caveats, so that a copied table keeps them."""
    blocks = list(map(_escape_text, notices))
    for part in parts:
        for table in part.tables:
            caption = _escape_text(" ".join([f"{table.title} ({part.title}).", *table.notes, *part.caveats]))
            blocks.append(_render_float("table", [*_render_tabular(table), rf"\caption{{{caption}}}"]))
        blocks += [rf"\paragraph*{{{_escape_text(title)}.}} {_escape_text(text)}" for title, text in part.summaries]
    return _join_blocks(blocks)


def render_paper(part: Part, label: str) -> str:
    """Return one float as wide as the page, with the notes and the caveats below the table."""
    [table] = part.tables
    lines = [rf"\caption{{{_escape_text(table.title)}.}}", rf"\label{{{label}}}", r"\smallskip"]
    lines += [*_render_tabular(table), r"\par\smallskip\footnotesize\raggedright"]
    lines += [_escape_text(" ".join(texts)) + r"\par\smallskip" for texts in (table.notes, part.caveats) if texts]
    return _join_blocks([_render_float("table*", lines)])


def _join_blocks(blocks: list[str]) -> str:
    macros = [_CHARACTER_MACRO] if any(r"\qarrchar" in block for block in blocks) else []
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *macros, *blocks]) + "\n"


def _render_float(environment: str, lines: list[str]) -> str:
    return "\n".join([rf"\begin{{{environment}}}", r"\centering\small", *lines, rf"\end{{{environment}}}"])


def _render_tabular(table: Table) -> list[str]:
    rows = [list(map(_escape_text, table.header)), *table.format_rows(_render_cell)]
    header, *lines = (" & ".join(row) + r" \\" for row in rows)
    return [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",  # Shrinks only a wide table.
        rf"\begin{{tabular}}{{{''.join(alignment[0] for alignment in table.alignments)}}}",
        *(r"\toprule", header),
        *([] if table.styles.get((0, 0)) == "heading" else [r"\midrule"]),
        *(*lines, r"\bottomrule"),
        r"\end{tabular}}",
    ]


def _render_cell(text: str, style: CellStyle | None) -> str:
    # A significance mark has no width, so that the digits of a column stay aligned.
    return _CELL_FORMATS[style] % _TRAILING_MARK.sub(r"\\rlap{\g<0>}", _escape_text(text))


def _escape_text(text: str) -> str:
    text = re.sub("-(?=-)", "-{}", sanitize_line(text).translate(_ESCAPES))  # TeX would join --data's hyphens.
    return _BEYOND_LATIN_1.sub(lambda match: rf"\qarrchar{{{match[0]}}}{{{ord(match[0]):04X}}}", text)
