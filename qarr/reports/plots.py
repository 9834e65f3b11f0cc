"""Draw a report's plots without pyplot, so that the caller's figures and backend are unaffected."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from qarr.evaluation.comparison import format_shots
from qarr.reports.builder import TrainedModel
from qarr.reports.sections import Section
from qarr.text.sanitization import sanitize_line

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "grid.color": "#e4e4e4",
    "font.size": 10,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "qarr",
}
# The Okabe-Ito palette, which is colorblind-safe. The markers cycle with a different period.
_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#555555")
_MARKERS = "osD^vP"
_HLINE_STYLE: dict[str, Any] = {"marker": "", "linestyle": "--", "linewidth": 1.2}
_SWATCH_STYLE = {"marker": "s", "linestyle": "", "markersize": 8}
_METADATA_WITHOUT_DATE: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_WIDTH, _HEIGHT, _LINE_HEIGHT = 7.5, 3.6, 0.21  # Inches.
_MAX_POINTS = 500


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    figure: Figure

    def render_image(self, suffix: str) -> bytes:
        buffer = io.BytesIO()
        with _use_style():
            self.figure.savefig(buffer, format=suffix, dpi=200, metadata=_METADATA_WITHOUT_DATE.get(suffix))
        return buffer.getvalue()


def build_section_plots(section: Section) -> list[Plot]:
    with _use_style():
        plots = [_plot_f1_by_shots(section), _plot_f1_by_type(section), _plot_trial_losses(section)]
    return [plot for plot in plots if plot]


def build_training_plot(trained_models: Sequence[TrainedModel]) -> Plot:
    curves = {index: (model.label, model.result.losses) for index, model in enumerate(trained_models)}
    with _use_style():
        return Plot("training-loss", "Training loss", _draw_losses("Training loss", curves))


def _plot_f1_by_shots(section: Section) -> Plot | None:
    shot_counts = sorted({trial.shots for trial in section.trials if trial.shots is not None})
    if not shot_counts:
        return None
    name = section.score_names["f1"]
    grids = [row for row in section.rows if row.kind == "fewshot"]
    labels = [row.label for row in section.rows]
    styles = [_get_style(index) | ({} if row in grids else _HLINE_STYLE) for index, row in enumerate(section.rows)]
    figure, axes = _create_figure(f"{name} on {section.title}", labels, styles, section.caveats)
    for row, style in zip(section.rows, styles, strict=True):
        if row not in grids:
            axes.axhline(row.summaries[None]["f1_mean"], **style)
            continue
        # Offset the rows horizontally so that their error bars do not overlap.
        spacing = min(0.12 if len(shot_counts) == 1 else 0.04, 0.6 / len(grids))
        x_offset, summaries = (grids.index(row) - (len(grids) - 1) / 2) * spacing, row.summaries.values()
        positions = [shot_counts.index(summary["shots"]) + x_offset for summary in summaries]
        means, stds = ([summary[key] or 0 for summary in summaries] for key in ("f1_mean", "f1_std"))
        axes.errorbar(positions, means, stds, capsize=3, linewidth=1.4, markersize=6, **style)
        for position, summary in zip(positions, summaries, strict=True):
            axes.plot([position] * len(summary["f1"]), summary["f1"], ".", color=style["color"], alpha=0.4)
    axes.set_xticks(range(len(shot_counts)), list(map(str, shot_counts)))
    axes.set(xlim=(-0.4, len(shot_counts) - 0.6), ylabel=name)
    axes.set_xlabel("Labelled questions (dots are seeds; bars are one standard deviation)")
    return Plot("f1", f"{name} against shots", figure)


def _plot_f1_by_type(section: Section) -> Plot | None:
    if not (counts := section.type_counts):
        return None
    name = section.score_names["f1"]
    labels = [f"{row.label}, {format_shots(trials[0].shots)}" for row, trials in section.featured_trials]
    styles = [_get_style(index) | _SWATCH_STYLE for index in range(len(labels))]
    figure, axes = _create_figure(f"{name} by question type", labels, styles, section.caveats)
    width = 0.8 / len(labels)
    for index, (_, trials) in enumerate(section.featured_trials):
        scores = section.compute_f1_by_type(trials)
        positions = np.arange(len(counts)) + (index - (len(labels) - 1) / 2) * width
        heights = [scores.get(question_type, np.nan) for question_type in counts]
        axes.bar(positions, heights, width, color=styles[index]["color"])
    axes.set_xticks(range(len(counts)), [f"{question_type}\n{count:,}" for question_type, count in counts.items()])
    axes.set(ylim=(0, 100), ylabel=name, xlabel="Question word, and the number of questions")
    return Plot("question-types", f"{name} by question type", figure)


def _plot_trial_losses(section: Section) -> Plot | None:
    curves = {}
    for index, (row, trials) in enumerate(section.featured_trials):
        if step_count := min(len(trial.losses) for trial in trials):
            losses = np.mean([trial.losses[:step_count] for trial in trials], axis=0).tolist()
            curves[index] = (f"{row.label}, {format_shots(trials[0].shots)}", losses)
    title = "Few-shot training loss"
    return Plot("fewshot-loss", title, _draw_losses(f"{title}, mean over seeds", curves)) if curves else None


def _draw_losses(title: str, curves: dict[int, tuple[str, list[float]]]) -> Figure:
    """Return a figure of `curves`, which maps a style index to a label and the loss at each step."""
    styles = [_get_style(index) | {"marker": ""} for index in curves]
    figure, axes = _create_figure(title, [label for label, _ in curves.values()], styles)
    for index, (_, losses) in curves.items():
        if not losses:
            continue
        window_size, color = max(len(losses) // 20, 1), _get_style(index)["color"]
        steps, subsample = np.arange(1, len(losses) + 1), slice(None, None, len(losses) // _MAX_POINTS + 1)
        moving_average = np.convolve(losses, np.ones(window_size))[: len(losses)] / np.minimum(steps, window_size)
        if window_size > 1:
            axes.plot(steps[subsample], losses[subsample], color=color, alpha=0.15, linewidth=0.7)
        marker = "." if len(losses) == 1 else ""
        axes.plot(steps[subsample], moving_average[subsample], color=color, linewidth=1.6, marker=marker)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Step", ylabel="Loss", ylim=(0, None))
    return figure


def _create_figure(
    title: str, labels: Sequence[str], styles: Sequence[dict[str, Any]], caveats: Sequence[str] = ()
) -> tuple[Figure, Axes]:
    """Return a figure and its main axes. The legend and `caveats` are drawn below, as part of the image."""
    labels = [textwrap.fill(sanitize_line(label), 90) for label in labels]
    footnote = "\n".join(textwrap.fill(sanitize_line(caveat), 115, break_on_hyphens=False) for caveat in caveats)
    legend_height = _LINE_HEIGHT * sum(label.count("\n") + 1 for label in labels)
    heights = [_HEIGHT, legend_height + 0.14 * len(footnote.splitlines())]
    figure = Figure(figsize=(_WIDTH, sum(heights) + 0.3), layout="constrained")
    axes, legend_axes = figure.subplots(2, height_ratios=[heights[0] - 0.7, heights[1]])
    axes.set_title(textwrap.fill(sanitize_line(title), 80))
    legend_axes.axis("off")
    handles, placeholders = [Line2D([], [], **style) for style in styles], ["-"] * len(labels)
    legend = legend_axes.legend(handles, placeholders, loc="upper left", frameon=False, borderaxespad=0, fontsize=9)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # `legend()` omits labels that start with "_".
    legend.set_in_layout(False)
    legend_axes.text(0, 0, footnote, fontsize=7.5, color="#555555", va="bottom", in_layout=False)
    return figure, axes


def _get_style(index: int) -> dict[str, Any]:
    return {"color": _COLORS[index % len(_COLORS)], "marker": _MARKERS[index % len(_MARKERS)]}


@contextmanager
def _use_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
