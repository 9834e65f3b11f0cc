"""The recall and the speed of the passage index.

python benchmarks/retrieval.py recall DATA --distractors OTHER...   # needs no model
python benchmarks/retrieval.py speed DATA... --count 10000          # CPU seconds, in Python and from the command line
"""

import json
import os
import random
import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from time import process_time
from typing import Annotated

import typer

import qarr
from qarr.datasets import load_passages
from qarr.documents import load_documents
from qarr.retrieval.index import PassageIndex
from qarr.retrieval.index_cache import open_passage_index

PASSAGE_COUNTS = (4, 16, 32, 64, 128, 256)

app = typer.Typer()


@app.command("recall")
def measure_recall(data: list[str], distractors: Annotated[list[str], typer.Option()]) -> None:
    """The percentage of answerable questions whose answer is in a retrieved passage, with all sources in one index."""
    datasets = {source: qarr.load_examples(source) for source in data}
    texts = [example.context for examples in datasets.values() for example in examples]
    texts = list(dict.fromkeys([*texts, *(text for source in distractors for text in load_passages(source))]))
    random.Random(0).shuffle(texts)
    index = PassageIndex.from_texts(texts)
    for source, examples in datasets.items():
        ranks = [find_answer_rank(index, texts, example) for example in examples if example.answers]
        recall = {count: round(100 * fmean(rank < count for rank in ranks), 1) for count in PASSAGE_COUNTS}
        print(json.dumps({"data": source, "documents": len(texts), "questions": len(ranks), "recall": recall}))


def find_answer_rank(index: PassageIndex, texts: list[str], example: qarr.Example) -> int:
    passages, _ = index.search_passages(example.question, PASSAGE_COUNTS[-1])
    spans = [span for answer in example.answers or () for span in answer.spans if span.start is not None]
    ranks = (
        rank
        for rank, (text_index, start, end) in enumerate(passages)
        if texts[text_index] == example.context and any(start <= span.start and span.end <= end for span in spans)
    )
    return next(ranks, PASSAGE_COUNTS[-1])


@app.command("speed")
def measure_speed(data: list[str], model: str | None = None, count: int = 10_000, characters: int = 5000) -> None:
    """Ask the questions of DATA of `count` text files, each a random excerpt of its concatenated passages."""
    examples, rng = [example for source in data for example in qarr.load_examples(source)], random.Random(0)
    corpus = "\n\n".join(dict.fromkeys(example.context for example in examples))
    starts = [rng.randrange(len(corpus) - characters) for _ in range(count)]
    documents = {f"{index:06}.txt": corpus[start : start + characters] for index, start in enumerate(starts)}
    first_question, *questions = [example.question for example in rng.sample(examples, 6)]
    with TemporaryDirectory() as directory:
        os.environ["QARR_CACHE"] = str(Path(directory, "cache"))
        (documents_directory := Path(directory, "documents")).mkdir()
        for name, text in documents.items():
            (documents_directory / name).write_text(text, encoding="utf-8", newline="")
        reader = qarr.Reader.load(model)
        # `validate_request` does all of the work of `answer` except running the model.
        seconds = {"first load of the files": measure_seconds(load_documents, documents_directory)}
        seconds["later load of the files"] = measure_seconds(load_documents, documents_directory)
        seconds["first question"] = measure_seconds(reader.validate_request, first_question, documents)
        seconds["later question"] = median(
            measure_seconds(reader.validate_request, question, documents) for question in questions
        )
        seconds["opening the stored index"] = measure_seconds(open_passage_index, list(documents.values()))
        command = [sys.executable, "-m", "qarr", "answer", *(["--model", model] if model else []), questions[0]]
        seconds["later command"] = measure_seconds(run_command, *command, documents_directory)
        seconds["command on one file"] = measure_seconds(run_command, *command, documents_directory / "000000.txt")
        index_paths = Path(directory).glob("cache/*/passage-indexes/*/*")
        sizes = {"documents": count, "index_mb": sum(path.stat().st_size for path in index_paths) >> 20}
    print(json.dumps(sizes | {name: round(value, 2) for name, value in seconds.items()}))


def run_command(*arguments: str | Path) -> None:
    subprocess.run(arguments, check=True, capture_output=True)


def measure_seconds(function: Callable[..., object], *arguments: object) -> float:
    """Return the CPU seconds of a call, child processes included."""

    def get_cpu_seconds() -> float:
        return process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = get_cpu_seconds()
    function(*arguments)
    return get_cpu_seconds() - start


if __name__ == "__main__":
    app()
