"""The `Report` and `PaperTable` classes, which render a report in each format and save it."""

import json
import os
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qarr.errors import QarrError
from qarr.reports.builder import ReportContents
from qarr.reports.output_directory import write_files
from qarr.reports.paper_layout import build_paper_part
from qarr.reports.renderers import csv, latex, markdown
from qarr.reports.tables import Part, build_parts

if TYPE_CHECKING:
    from qarr.reports.plots import Plot

PRINT_FORMATS = ("markdown", "latex", "csv", "html")
PAGE_FILE = "report.html"


class PaperTable:
    """One table of F1 across test sets, shot counts and methods, with the published figures. `str` gives Markdown."""

    def __init__(self, contents: ReportContents, latex_label: str) -> None:
        self._contents, self._latex_label = contents, latex_label
        self.part = build_paper_part(contents.paper)

    def __str__(self) -> str:
        return self.markdown()

    def markdown(self) -> str:
        """Return the table, its notes and the caveats as Markdown."""
        return markdown.render_markdown([self.part], [])

    def latex(self) -> str:
        """Return one labelled float, which includes the notes and the caveats."""
        return latex.render_paper(self.part, self._latex_label)

    def csv(self) -> str:
        """Return one CSV line for each score in the table."""
        return csv.render_paper(self._contents)

    def html(self) -> str:
        """Return a self-contained HTML page with only this table."""
        from qarr.reports.renderers.html import render_html

        return render_html([(self.part, [], None)], [])


class Report:
    """The result of `qarr.report`. `report[key]` reads the `--json` object, and `str(report)` is the Markdown."""

    def __init__(self, contents: ReportContents, latex_label: str) -> None:
        self._contents, self._latex_label = contents, latex_label
        self.notices = contents.notices
        self.path: Path | None = None  # The directory of the last `save`.

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __str__(self) -> str:
        return self.markdown()

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `--json` prints."""
        return {"out": str(self.path) if self.path else None, **self._contents.to_dict()}

    @cached_property
    def parts(self) -> list[Part]:
        """The tables as text: one part per test set, then one for the trained models."""
        return build_parts(self._contents)

    @cached_property
    def paper(self) -> PaperTable:
        """The table across test sets, shot counts and methods. Raises QarrError if no run has scores."""
        if not self._contents.sections:
            raise QarrError("The paper table needs scores. Include a run of fewshot, evaluate or score --out.")
        return PaperTable(self._contents, self._latex_label)

    def markdown(self) -> str:
        """Return the tables and caveats as Markdown."""
        return markdown.render_markdown(self.parts, self.notices)

    def latex(self) -> str:
        """Return the tables as LaTeX, with the caveats in each caption."""
        return latex.render_latex(self.parts, self.notices)

    def csv(self) -> str:
        """Return the scores as CSV, or the training losses if no run has scores."""
        return (csv.render_scores if self._contents.sections else csv.render_losses)(self._contents)

    def html(self) -> str:
        """Return a self-contained HTML page with the tables, plots and predictions."""
        from qarr.reports.renderers.html import render_html

        sections = self._contents.sections
        parts = list(zip(self.parts, self._plots, [*sections, None], strict=False))
        if sections:
            parts.insert(len(sections), (self.paper.part, [], None))
        return render_html(parts, self.notices)

    def save(self, out: str | os.PathLike[str]) -> Path:
        """Write the report in every format.

        Args:
            out: The output directory, which must be new, empty or that of an earlier report.

        Returns:
            The path of the output directory.

        Raises:
            QarrError: If `out` holds other files, is locked by another process or is not writable.
        """
        texts = {PAGE_FILE: self.html(), "report.md": self.markdown(), "report.tex": self.latex()}
        if self._contents.sections:
            texts |= {"paper.md": self.paper.markdown(), "paper.tex": self.paper.latex()}
        texts["report.json"] = json.dumps(self._contents.to_dict(), indent=1) + "\n"
        files = {name: text.encode() for name, text in texts.items()}
        tables = {
            "scores.csv": csv.render_scores,
            "paper.csv": csv.render_paper,
            "differences.csv": csv.render_differences,
            "predictions.csv": csv.render_predictions,
            "losses.csv": csv.render_losses,
        }
        for name, render in tables.items():
            if (text := render(self._contents)).count("\n") > 1:
                files[name] = text.encode("utf-8-sig")  # Excel needs the BOM to read UTF-8.
        for part_number, plots in enumerate(self._plots, 1):
            name_suffix = f"-{part_number}" if 1 < part_number <= len(self._contents.sections) else ""
            for plot, extension in product(plots, ("png", "pdf")):
                files[f"{plot.name}{name_suffix}.{extension}"] = plot.render_image(extension)
        directory = Path(out).expanduser()
        write_files(directory, files)
        self.path = directory
        return directory

    @cached_property
    def _plots(self) -> "list[list[Plot]]":
        from qarr.reports.plots import build_section_plots, build_training_plot  # matplotlib is slow to import.

        plots, models = list(map(build_section_plots, self._contents.sections)), self._contents.trained_models
        return [*plots, [build_training_plot(models)]] if models else plots
