"""`qarr fewshot`."""

from typing import Annotated, Any

import typer

import qarr
from qarr.cli import options
from qarr.cli.output import print_json, print_stdout, print_table
from qarr.runs.run import Run

_ABBREVIATIONS = {"Exact match": "EM"}  # Keeps the table within 80 columns.
_INTERVAL_FORMAT = "{difference:+.1f} [{low:+.1f}, {high:+.1f}]"


@options.add_option_groups(options.InferenceOptions, options.DeviceOptions, options.DatasetOptions)
@options.add_option_groups(options.TrainingOptions, options.PromptOptions, options.ExecutorOptions)
def fewshot(
    context: typer.Context,
    shots: Annotated[str | None, typer.Option(help="Training set sizes.", show_default="16,32,64,128")] = None,
    seeds: Annotated[str | None, typer.Option(help="One trial per seed.", show_default="42,43,44,45,46")] = None,
    model: Annotated[
        str | None, typer.Option(help="An alias, a Hub id or a directory.", show_default="the newest pretrain run")
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(help="A Splinter directory, a known name, or data to sample.", show_default="$QARR_DATA or squad"),
    ] = None,
    test: Annotated[str | None, typer.Option(help="The test set.", show_default="the data's, or held out")] = None,
    limit: options.Limit = None,
    zero_shot: Annotated[
        bool, typer.Option(help="Also score the model before fine-tuning, and its untrained base.")
    ] = True,
    control: Annotated[
        bool, typer.Option("--control", help="Also run the same grid on the model without its second round.")
    ] = False,
    keep_models: Annotated[bool, typer.Option("--keep-models", help="Save each trial's model.")] = False,
    out: options.Out = None,
    as_json: options.Json = False,
    **_: Any,
) -> None:
    """Fine-tune on each number of shots with each seed, and report F1 and exact match."""
    arguments = options.get_provided_options(context)
    arguments |= {name: _parse_integers(name, arguments[name]) for name in ("shots", "seeds") if name in arguments}
    run = qarr.fewshot(**arguments)
    if as_json:
        print_json(run.to_dict())
    else:
        print_result(run)


def print_result(run: Run) -> None:
    from qarr.metrics import get_metric  # Deferred, because it imports NumPy.

    print_stdout(
        f"{run['model']} on {run['count']:,} questions of {run['test']} ({run['metric']} metric, {run['protocol']})"
    )
    metric = get_metric(run["metric"])
    names = [metric.display_names[key] for key in (metric.primary_key, metric.secondary_key)]
    header = ["Shots", *(_ABBREVIATIONS.get(name, name) for name in names), "F1 by seed"]
    rows = _format_rows(run.result)
    if control := run.result.get("control"):
        header += ["Control F1", "Difference (95%)"]
        intervals = {str(entry["shots"]): _INTERVAL_FORMAT.format(**entry) for entry in control["differences"]}
        row_pairs = zip(rows, _format_rows(control), strict=True)
        rows = [[*row, control_row[1], intervals.get(row[0], "")] for row, control_row in row_pairs]
    if base := run["base"]:
        rows.insert(0, ["Untrained", f"{base['f1']:.1f}", f"{base['exact_match']:.1f}", *[""] * (len(header) - 3)])
    print_table(header, rows)
    _print_answerability(run.result)
    if base:
        print_stdout(f"Untrained is {base['model']} in its own template, {base['template']}.")
    if control:
        print_stdout(f"The control is {control['model']}: the same grid without the second round.")
        resampled = "seeds and questions" if len(run.settings["seeds"]) > 1 else "questions alone: one seed was run"
        print_stdout(f"The intervals are paired, over {resampled}.")
    for caveat in run["caveats"]:
        print_stdout(caveat)
    print_stdout(f"Each trial's examples, predictions and scores are in {run}")


def _print_answerability(result: dict[str, Any]) -> None:
    summaries = {"Untrained": result["base"], 0: result.get("zero_shot")} | {
        row["shots"]: row for row in result["results"]
    }
    rows = [
        [name, *(f"{summary[group]['f1']:.1f}" if group in summary else "" for group in ("answerable", "unanswerable"))]
        for name, summary in summaries.items()
        if summary and "unanswerable" in summary
    ]
    if rows:
        print_stdout()
        print_table(["Shots", "Answerable F1", "Unanswerable F1"], rows)


def _format_rows(result: dict[str, Any]) -> list[list[str]]:
    zero_shot = result.get("zero_shot")
    return ([["0", f"{zero_shot['f1']:.1f}", f"{zero_shot['exact_match']:.1f}", ""]] if zero_shot else []) + [
        [
            str(row["shots"]),
            *(_format_mean(row[f"{key}_mean"], row[f"{key}_std"]) for key in ("f1", "exact_match")),
            " ".join(f"{f1:.1f}" for f1 in row["f1"]),
        ]
        for row in result["results"]
    ]


def _format_mean(mean: float, std: float | None) -> str:
    return f"{mean:.1f}" if std is None else f"{mean:.1f} ± {std:.1f}"


def _parse_integers(option: str, text: str) -> list[int]:
    try:
        return [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise qarr.QarrError(f"--{option} must be comma-separated integers, got {text!r}.") from None
