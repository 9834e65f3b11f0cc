"""Compare the throughput of rewriting with that of parsing the same questions with a spaCy model, on one core.

    python benchmarks/rewriting_speed.py drop_dev.json --model en_core_web_sm [--stream 200000]

Both are timed in CPU seconds, once each, after loading and with empty word caches.
"""

import argparse
import hashlib
import os
import resource
import time
from itertools import cycle, islice

from joblib import cpu_count

from qarr.augmenting.rewriting import Pair, rewrite, rewrite_all
from qarr.datasets import load_examples

WARM_UP_QUESTION = "Who's there?"


def compare_with_parser(pairs: list[Pair], model: str) -> None:
    import spacy

    rewrite(WARM_UP_QUESTION, "Ana")
    start_time = time.process_time()
    count = sum(1 for _ in rewrite_all(pairs, workers=1))
    rewrite_rate = count / (time.process_time() - start_time)
    pipeline = spacy.load(model)
    pipeline(WARM_UP_QUESTION)
    start_time = time.process_time()
    count = sum(1 for _ in pipeline.pipe(question for question, _ in pairs))
    parse_rate = count / (time.process_time() - start_time)
    rates = f"rewriting {rewrite_rate:,.0f}, parsing {parse_rate:,.0f}"
    print(f"{count:,} questions. Per CPU second: {rates}: {rewrite_rate / parse_rate:.1f} times")


def measure_streaming(pairs: list[Pair], pair_count: int) -> None:
    for workers in sorted({1, cpu_count()}):
        digest, start_time, peaks = hashlib.sha256(), time.perf_counter(), []
        for result_count, result in enumerate(rewrite_all(islice(cycle(pairs), pair_count), workers), 1):
            digest.update(ascii(result).encode())
            if result_count in (pair_count // 4, pair_count):
                peaks.append(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB at {result_count:,}")
        rate = pair_count / (time.perf_counter() - start_time)
        print(f"workers={workers}: {rate:,.0f} a second, output {digest.hexdigest()[:12]}, peak {', '.join(peaks)}")


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a file of questions and answers")
    parser.add_argument("--model", default="en_core_web_sm", help="a spaCy model's name or directory")
    parser.add_argument("--stream", type=int, help="instead, stream this many pairs through one core and through all")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle threads would count as CPU time.
    pairs: list[Pair] = [
        (example.question, example.answers[0].texts) for example in load_examples(arguments.data) if example.answers
    ]
    if arguments.stream:
        measure_streaming(pairs, arguments.stream)
    else:
        compare_with_parser(pairs, arguments.model)


if __name__ == "__main__":
    run_benchmark()
