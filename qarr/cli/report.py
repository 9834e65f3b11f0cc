"""`qarr report`."""

import os
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.cells import cell_len
from rich.table import Table as RichTable
from rich.text import Text

import qarr
from qarr.cli import options
from qarr.cli.output import print_json, print_stderr, print_stdout, stdout
from qarr.errors import QarrError
from qarr.text.sanitization import sanitize_line, sanitize_text
from qarr.validation import check_choice

if TYPE_CHECKING:
    from qarr.reports.report import Report
    from qarr.reports.tables import Part, Table

_MIN_NAME_WIDTH = 20
_CELL_STYLES = {"best": "bold", "published": "italic", "heading": "underline", None: ""}


@options.add_option_groups(options.DatasetOptions)
def report(
    runs: Annotated[
        list[str] | None, typer.Argument(help="Run directories, or their parents.", show_default="runs")
    ] = None,
    out: Annotated[
        str | None, typer.Option(help="Write the HTML page, Markdown, LaTeX, CSV and plots to this directory.")
    ] = None,
    print_format: Annotated[
        str | None, typer.Option("--print", help="Print markdown, latex, csv or html in place of the tables.")
    ] = None,
    as_json: options.Json = False,
    baseline: Annotated[
        str | None, typer.Option(help="The run directory or row name to compare with.", show_default="the control")
    ] = None,
    name: Annotated[list[str] | None, typer.Option(help="Name a row, as in runs/a=Ours. May be repeated.")] = None,
    data: Annotated[
        list[str] | None, typer.Option(help="The test set of runs that did not keep their questions. May be repeated.")
    ] = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="Show one table across test sets, shots and methods in place of the others.")
    ] = False,
    published: Annotated[
        str | None, typer.Option(help="A TOML file of published figures to add to that table. Implies --paper.")
    ] = None,
    latex_label: Annotated[
        str | None, typer.Option(help="The LaTeX label of that table.", show_default="tab:qarr-results")
    ] = None,
    **data_options: Any,
) -> None:
    """Compare runs: tables, paired intervals, plots, and a page of predictions to browse."""
    from qarr.reports.report import PAGE_FILE, PRINT_FORMATS

    check_choice("print", print_format, PRINT_FORMATS)
    if print_format and as_json:
        raise QarrError("Give --print or --json, not both.")
    if (format := data_options["format"]) in PRINT_FORMATS and not data:
        raise QarrError(f"--format describes --data. To print the report as {format}, give --print {format}.")
    names = dict(map(_parse_name_option, name or ()))
    label_option: dict[str, Any] = {} if latex_label is None else {"latex_label": latex_label}
    result = qarr.report(
        *runs or (),
        out=out,
        baseline=baseline,
        names=names,
        data=data,
        published=published,
        **label_option,
        **data_options,
    )
    is_paper = paper or published is not None
    if as_json:
        print_json(result.to_dict())
    elif print_format:
        text = getattr(result.paper if is_paper else result, print_format)()
        # Always UTF-8, regardless of the console encoding: this output is redirected to files.
        sys.stdout.buffer.write((sanitize_text(text) if sys.stdout.isatty() else text).encode())
    elif is_paper:
        _print_part(result.paper.part)
    else:
        print_report(result)
    if result.path:
        print_stderr(f"The report is in {result.path}. Open {result.path / PAGE_FILE} in a browser.")


def print_report(result: "Report") -> None:
    for part in result.parts:
        _print_part(part)
    for notice in result.notices:
        print_stdout(sanitize_line(notice))


def _print_part(part: "Part") -> None:
    stdout.print(sanitize_line(part.title), style="bold underline", soft_wrap=True)
    for table in part.tables:
        _print_title(table.title)
        _print_table(table)
        for line in table.notes:
            print_stdout(sanitize_line(line))
    for title, text in part.summaries:
        _print_title(title)
        print_stdout(sanitize_line(text))
    print_stdout()
    for caveat in part.caveats:
        print_stdout(sanitize_line(caveat))
    if part.caveats:
        print_stdout()


def _print_title(title: str) -> None:
    print_stdout()
    stdout.print(sanitize_line(title), style="bold", soft_wrap=True)


def _print_table(table: "Table") -> None:
    """Print `table`. The first column wraps to fit the terminal width; the other columns never wrap."""
    texts = [list(map(sanitize_line, row)) for row in (table.header, *table.rows)]
    name_width, *other_widths = (max(map(cell_len, column)) + 2 for column in zip(*texts, strict=True))
    max_name_width = max(stdout.width - sum(other_widths), _MIN_NAME_WIDTH) if stdout.is_terminal else name_width
    rich_table = RichTable(box=None, pad_edge=False, header_style="")
    for index, (title, justify) in enumerate(zip(texts[0], table.alignments, strict=True)):
        rich_table.add_column(title, justify=justify, overflow="fold", max_width=None if index else max_name_width)
    for row in table.format_rows(lambda text, style: Text.styled(sanitize_line(text), _CELL_STYLES[style])):
        rich_table.add_row(*row)
    lines = stdout.render_lines(rich_table, stdout.options.update_width(max_name_width + sum(other_widths)), pad=False)
    for line in lines:
        text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        text.rstrip()
        stdout.print(text, soft_wrap=True)


def _parse_name_option(text: str) -> tuple[str, str]:
    """Split DIRECTORY=NAME. Both may contain "=", so split at the first one that follows an existing path."""
    for index, character in enumerate(text):
        if character == "=" and index and os.path.lexists(text[:index]):
            return text[:index], text[index + 1 :]
    raise QarrError(f"--name takes a run directory and a name, as in runs/a=Ours, not {text!r}.")
