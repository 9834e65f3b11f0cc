"""Time and peak memory of loading a file the size of DROP train, and one ten times that size.

    python benchmarks/loading.py [DROP_FILE] [--layout drop|jsonl]

The files are made by repeating a DROP file under new ids, with each copy's passages made distinct.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from qarr.datasets import load_examples
from qarr.datasets.files import read_json
from qarr.resources import get_resource_directory

DROP_TRAIN_QUESTIONS = 77_409


def repeat_passages(source: dict[str, Any], question_count: int) -> Iterator[tuple[str, dict[str, Any]]]:
    for copy_index in count():
        for key, entry in source.items():
            pairs = [
                {**pair, "query_id": f"{pair['query_id']}-{copy_index}"} for pair in entry["qa_pairs"][:question_count]
            ]
            yield f"{key}-{copy_index}", {"passage": f"{entry['passage']} ({copy_index})", "qa_pairs": pairs}
            question_count -= len(pairs)
            if not question_count:
                return


def write_dataset(path: Path, entries: Iterator[tuple[str, dict[str, Any]]], layout: str) -> None:
    with path.open("w", encoding="utf-8") as file:
        if layout == "drop":
            for index, (key, entry) in enumerate(entries):
                file.write(f"{',' if index else '{'}{json.dumps(key)}:{json.dumps(entry)}")
            file.write("}")
            return
        for _, entry in entries:
            for pair in entry["qa_pairs"]:
                answer = pair["answer"]
                spans = answer["spans"] or [answer["number"] or " ".join(answer["date"].values())]
                row = {"id": pair["query_id"], "question": pair["question"], "context": entry["passage"]}
                file.write(json.dumps({**row, "answer_spans": spans}) + "\n")


def measure_loading(path: Path) -> tuple[int, float, float]:
    """Return the question count, CPU seconds and peak memory in megabytes."""
    start_time = time.process_time()
    examples = load_examples(path)
    seconds = time.process_time() - start_time
    peak_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return len(examples), seconds, peak_memory * (1 if sys.platform == "darwin" else 1024) / 1e6


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", nargs="?", type=Path, default=get_resource_directory("data/samples") / "drop.json")
    parser.add_argument("--layout", choices=["drop", "jsonl"], default="drop")
    arguments = parser.parse_args()
    source = read_json(arguments.source)
    print("questions  file MB  CPU seconds  peak MB")
    for multiplier in (1, 10):
        # A new process for each size, so that the peak memory covers only that load.
        with tempfile.TemporaryDirectory() as directory, ProcessPoolExecutor(1, get_context("spawn")) as executor:
            path = Path(directory) / "questions.json"
            write_dataset(path, repeat_passages(source, multiplier * DROP_TRAIN_QUESTIONS), arguments.layout)
            question_count, seconds, peak_memory = executor.submit(measure_loading, path).result()
            print(
                f"{question_count:>9,}  {path.stat().st_size / 1e6:>7,.0f}  {seconds:>11.1f}  {peak_memory:>7,.0f}",
                flush=True,
            )


if __name__ == "__main__":
    run_benchmark()
