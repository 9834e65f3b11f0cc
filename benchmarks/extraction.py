"""CPU time and peak memory of `qarr.extract` as the number of documents grows.

The default model is a tiny random one, so that the figures are qarr's own overhead:

    python benchmarks/extraction.py --counts 100 300 1000 --suffix .csv
"""

import argparse
import json
import random
import resource
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

from harness import run_in_subprocess
from transformers import AutoModelForQuestionAnswering, AutoTokenizer, RobertaConfig

import qarr
from qarr.documents import load_documents
from qarr.resources import get_resource_directory

SAMPLE_DIRECTORY = get_resource_directory("data/samples")
SENTENCES_PER_DOCUMENT = 40


def save_tiny_model(directory: Path) -> str:
    tokenizer = AutoTokenizer.from_pretrained("FacebookAI/roberta-base")
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = RobertaConfig(vocab_size=len(tokenizer), max_position_embeddings=514, **sizes)
    AutoModelForQuestionAnswering.from_config(config).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return str(directory)


def write_documents(directory: Path, count: int) -> None:
    """Write distinct documents of sentences drawn from the sample leases."""
    leases, _ = load_documents(SAMPLE_DIRECTORY / "leases")
    sentences = [sentence for lease in leases for sentence in " ".join(lease.text.split()).split(". ")]
    directory.mkdir()
    for index in range(count):
        text = ". ".join(random.Random(index).sample(sentences, SENTENCES_PER_DOCUMENT))
        (directory / f"{index:05}.txt").write_text(text, encoding="utf-8")


def measure_extraction(model: str, directory: Path, out: Path) -> dict[str, Any]:
    """Time a run from the moment that its model is loaded."""
    start: list[tuple[float, int]] = []

    def record_start(completed_count: int, total_count: int) -> None:
        if not start:
            start.append((process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10))

    questions = SAMPLE_DIRECTORY / "leases-questions.txt"
    result = qarr.extract(questions, directory, out, model=model, no_answer_threshold=1, on_progress=record_start)
    seconds = round(process_time() - start[0][0], 2)
    return {"rows": result.rows, "computed": result.computed, "cpu_seconds": seconds, "start_mb": start[0][1]}


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model")
    parser.add_argument("--counts", type=int, nargs="+", default=[100, 300, 1000])
    parser.add_argument("--suffix", default=".csv")
    args = parser.parse_args()
    with TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        model = args.model or save_tiny_model(root / "model")
        for count in args.counts:
            write_documents(directory := root / str(count), count)
            for run in ("new", "repeated"):
                result = run_in_subprocess(
                    partial(measure_extraction, model, directory, root / f"{count}{args.suffix}")
                )
                print(json.dumps({"documents": count, "run": run, **result}), flush=True)


if __name__ == "__main__":
    run_benchmark()
