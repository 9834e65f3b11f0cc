"""Seconds for each command, on a small and a large input: from a shell, and from Python once it has imported qarr.

python benchmarks/commands.py DROP SQUAD_DEV RUN [--only score]

RUN is a fewshot run to report. DROP is repeated to the size of DROP train, with different whitespace in each copy.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import typer

import qarr
from qarr.models.device import configure_process

_DROP_TRAIN_QUESTIONS = 77_409
_MODEL, _QUESTION = "t5-small", "When was the university founded?"

BenchmarkCase = tuple[list[object], Callable[[], object] | None]  # CLI arguments, and the equivalent Python call.


def run_benchmark(drop: str, squad: str, run: str, only: str = "") -> None:
    with TemporaryDirectory() as directory:
        for name, (arguments, function) in _build_cases(Path(directory), drop, squad, run).items():
            if only in name:
                command = [sys.executable, "-m", "qarr", *map(str, arguments)]
                shell_seconds = _measure_seconds(
                    subprocess.run, command, check=True, capture_output=True, cwd=directory
                )
                print(
                    json.dumps(
                        {"work": name, "shell": shell_seconds, "python": function and _measure_seconds(function)}
                    ),
                    flush=True,
                )


def _build_cases(directory: Path, drop: str, squad: str, run: str) -> dict[str, BenchmarkCase]:
    drop, squad, run = (str(Path(name).resolve()) for name in (drop, squad, run))
    drop_examples, squad_examples = qarr.load_examples(drop), qarr.load_examples(squad)
    large_path = directory / "large.jsonl"
    with large_path.open("w") as file:
        for index, example in enumerate(islice(cycle(drop_examples), _DROP_TRAIN_QUESTIONS)):
            padding = " " * (index // len(drop_examples))
            row = {"question": example.question.replace(" ", f" {padding}", 1), "context": example.context + padding}
            print(json.dumps(row | {"answer_spans": example.answers[0].texts}), file=file)
    predictions_path, short_path, long_path = (
        directory / "predictions.json",
        directory / "short.txt",
        directory / "long.txt",
    )
    predictions_path.write_text(json.dumps({example.id: example.references[0][0] for example in squad_examples}))
    short_path.write_text(squad_examples[0].context, encoding="utf-8")
    long_path.write_text(
        "\n\n".join(dict.fromkeys(example.context for example in squad_examples))[:1_000_000], encoding="utf-8"
    )

    configure_process()
    reader, pair = qarr.Reader.load(_MODEL), ("Who built the pier?", "Ada")
    reader.answer(_QUESTION, squad_examples[0].context)
    qarr.rewrite(*pair)
    augment, finetune, evaluate, report = qarr.augment, qarr.finetune, qarr.evaluate, qarr.report
    sample_options = ["--model", _MODEL, "--data", "sample"]
    return {
        "--help": (["--help"], None),
        "rewrite, one question": (["rewrite", *pair], lambda: qarr.rewrite(*pair)),
        "inspect, DROP train's size": (["inspect", large_path], lambda: qarr.load_examples(large_path)),
        "augment, the sample": (["augment", "--data", "sample"], lambda: augment("sample", out=directory / "a")),
        "augment, DROP train's size": (
            ["augment", "--data", large_path],
            lambda: augment(large_path, out=directory / "b"),
        ),
        "score, SQuAD dev": (["score", predictions_path, "--data", squad], lambda: qarr.score(predictions_path, squad)),
        **{
            f"answer, {path.stem} document": (
                ["answer", "--model", _MODEL, _QUESTION, path],
                lambda path=path: reader.answer(_QUESTION, path.read_text(encoding="utf-8")),
            )
            for path in (short_path, long_path)
        },
        "evaluate, 16 questions": (
            ["evaluate", *sample_options, "--limit", 16],
            lambda: evaluate(_MODEL, "sample", limit=16, out=directory / "c"),
        ),
        "finetune, one step": (
            ["finetune", *sample_options, "--max-steps", 1],
            lambda: finetune(_MODEL, "sample", max_steps=1, out=directory / "d"),
        ),
        "report, tables": (["report", run], lambda: report(run)),
        "report, every file": (["report", run, "--out", "e"], lambda: report(run, out=directory / "f")),
    }


def _measure_seconds(function: Callable[..., object], *arguments: object, **options: object) -> float:
    started = perf_counter()
    function(*arguments, **options)
    return round(perf_counter() - started, 3)


if __name__ == "__main__":
    typer.run(run_benchmark)
