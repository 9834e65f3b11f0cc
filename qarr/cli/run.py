"""`qarr run`."""

from typing import Annotated, Any

import typer

from qarr import resources
from qarr.cli import augment, evaluate, fewshot, finetune, options, report, score, train
from qarr.cli.output import print_json, print_stderr, print_stdout, print_table
from qarr.errors import QarrError
from qarr.runs.run import Run


def run(
    pipeline: Annotated[
        str | None, typer.Argument(help="A bundled pipeline, such as quickstart, or a TOML file.")
    ] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", help="Set a variable, as in squad=data/squad. May be repeated.")
    ] = None,
    out: Annotated[
        str | None, typer.Option(help="A directory for the runs, named by stage and sweep.", show_default="./runs")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file and list the work.")] = False,
    list_only: Annotated[bool, typer.Option("--list", help="List the bundled pipelines.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Print the pipeline's file.")] = False,
    copy: Annotated[
        str | None, typer.Option(help="Copy the pipeline to this new file, or into this directory.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run the stages of a pipeline, each on the output of earlier ones."""
    if list_only + show + (copy is not None) + bool(dry_run or assignments or out is not None) > 1:
        raise QarrError("--list, --show and --copy can't be combined with each other, --dry-run, --set or --out.")
    if list_only:
        _list_pipelines(as_json)
    elif pipeline is None:
        raise QarrError("Give a pipeline: a TOML file, or a name from `qarr run --list`.")
    elif show:
        path = resources.read_toml("pipeline", pipeline)[0]
        text = path.read_text(encoding="utf-8-sig")
        print_json({"path": str(path), "text": text}) if as_json else print_stdout(text.rstrip())
    elif copy is not None:
        path = resources.copy_toml("pipeline", pipeline, copy)
        print_json({"path": str(path)}) if as_json else print_stdout(f"Copied to {path}. Run it with: qarr run {path}")
    else:
        _run_pipeline(pipeline, dict(map(_parse_assignment, assignments or ())), out, dry_run, as_json)


def _list_pipelines(as_json: bool) -> None:
    names = resources.list_resources("pipeline")
    descriptions = {name: resources.read_toml("pipeline", name)[1].get("description", "") for name in names}
    if as_json:
        print_json({"pipelines": [{"name": name, "description": text} for name, text in descriptions.items()]})
    else:
        print_table(["Pipeline", "Runs"], descriptions.items())


def _run_pipeline(
    pipeline: str, variables: dict[str, str], output_directory: str | None, dry_run: bool, as_json: bool
) -> None:
    from qarr.pipelines.runner import describe_step, load_pipeline, run_steps
    from qarr.pipelines.validation import find_input_errors

    steps = load_pipeline(pipeline, variables, output_directory)
    headers = [
        {"command": step.command, "name": step.stage_name, "number": step.id, "swept": step.swept_options}
        for step in steps
    ]
    if dry_run:
        lines = [describe_step(step, steps) for step in steps]
        if as_json:
            print_json({"stages": [header | {"work": line} for header, line in zip(headers, lines, strict=True)]})
        else:
            print_stdout("\n".join(lines))
        for message in find_input_errors(steps):
            print_stderr(f"Warning: {message}")
    elif as_json:
        outputs = zip(run_steps(steps), headers, strict=True)
        print_json({"stages": [output.to_dict() | header for output, header in outputs]})
    else:
        for output, step in zip(run_steps(steps), steps, strict=True):
            if swept := [f"{key}={value}" for key, value in step.swept_options.items()]:
                print_stdout(f"{step.stage_name}: {' '.join(swept)}")
            _PRINTERS[step.command](output)


def _parse_assignment(text: str) -> tuple[str, str]:
    name, separator, value = text.partition("=")
    if not separator or not name.strip():
        raise QarrError(f"--set must be NAME=VALUE, got {text!r}.")
    return name.strip(), value


def _print_scores(run: Run) -> None:
    scores = ", ".join(f"{key} {value:.2f}" for key, value in run["values"].items())
    print_stdout(f"{scores} on {run['count']:,} questions of {run['data']}")
    score.print_answerability(run.result)
    print_stdout(run["signature"])
    print_stdout(f"Each question's scores are in {run}")


def _print_report(result: Any) -> None:
    report.print_report(result)
    print_stdout(f"The report is in {result.path}")


_PRINTERS: dict[str, Any] = {
    "augment": augment.print_result,
    "pretrain": finetune.print_result,
    "finetune": finetune.print_result,
    "train": train.print_result,
    "fewshot": fewshot.print_result,
    "evaluate": evaluate.print_result,
    "score": _print_scores,
    "report": _print_report,
}
