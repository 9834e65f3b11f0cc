"""The `report` command: tables, paired intervals, plots and an HTML page. It does not import torch."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from qarr.commands.options import accept_options
from qarr.datasets.config import DatasetConfig
from qarr.errors import InvalidParameterError, QarrError
from qarr.examples import Example
from qarr.outputs import check_output_path
from qarr.reports.builder import build_contents
from qarr.reports.published import load_published_rows
from qarr.reports.renderers.latex import DEFAULT_LABEL
from qarr.reports.report import Report
from qarr.runs.directory import RUNS_DIRECTORY
from qarr.runs.discovery import find_runs
from qarr.runs.records import PathLike
from qarr.storage import RUN_FILE

__all__ = ["Report", "report"]


@accept_options(DatasetConfig)
def report(
    *runs: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    baseline: PathLike | None = None,
    names: Mapping[Any, str] | None = None,
    data: Any = None,
    published: PathLike | None = None,
    latex_label: str = DEFAULT_LABEL,
    **options: Any,
) -> Report:
    """Compare runs, without loading a model.

    Args:
        *runs: Run directories, directories that contain runs, or iterables of either. Defaults to `runs`.
        out: If given, the directory in which every format is saved.
        baseline: The run directory or row name that the other rows are compared with.
        names: Row names, keyed by run directory.
        data: The test set, or a list of test sets, of runs that did not save their questions.
        published: A TOML file of published figures, which the paper table shows as marked rows.
        latex_label: The LaTeX label of the paper table.
        **options: The fields of `DatasetConfig`: how to read `data`, as in `load_examples`. The default split is dev.

    Returns:
        The report, which renders itself as Markdown, LaTeX, CSV or HTML. So does its `paper` table.

    Raises:
        QarrError: If there is no run with a result, a run is damaged, `baseline` or `names` matches no row,
            `data` is not a test set of the runs, `published` or `latex_label` is invalid, or `out` holds other files.
    """
    groups = ([run] if isinstance(run, str | os.PathLike) else run for run in runs or [RUNS_DIRECTORY])
    directories = [_expand_path(path) for group in groups for path in group]
    if not directories:
        raise QarrError("There is no run to report. Give one or more run directories.")
    if baseline is not None and os.path.lexists(_expand_path(baseline) / RUN_FILE):
        baseline = _expand_path(baseline)
        directories.append(baseline)
    stored_runs = find_runs(directories)
    if out is not None:
        check_output_path(_expand_path(out), "report")  # Fail before the report is built.
    if unnamed := [directory for directory, name in (names or {}).items() if not name.strip()]:
        raise QarrError(f"--name gives {unnamed[0]} an empty name.")
    if not re.fullmatch(r"[\w:.-]+", latex_label, re.ASCII):
        raise InvalidParameterError("latex_label", latex_label, "ASCII letters, digits and the characters :._-")
    published_rows = [] if published is None else load_published_rows(_expand_path(published))
    dataset_config = DatasetConfig(**options)
    test_sets = [dataset_config.load_examples(source, default_split="dev") for source in _list_sources(data)]
    labels = {_expand_path(directory).resolve(): name for directory, name in (names or {}).items()}
    baseline_name = None if baseline is None else os.fspath(baseline)
    result = Report(build_contents(stored_runs, test_sets, labels, baseline_name, published_rows), latex_label)
    if out is not None:
        result.save(out)
    return result


def _expand_path(directory: PathLike) -> Path:
    with suppress(RuntimeError):  # A row's name may start with "~" without naming a user.
        return Path(directory).expanduser()
    return Path(directory)


def _list_sources(data: Any) -> list[Any]:
    """Return the data sources in `data`. A list of records is one source; any other list is several."""
    if isinstance(data, list | tuple) and not any(isinstance(item, dict | Example) for item in data[:1]):
        return list(data)
    return [] if data is None else [data]
