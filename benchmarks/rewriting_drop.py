"""Measure the rewriter's coverage of DROP's questions, and its accuracy on a labelled sample.

    python benchmarks/rewriting_drop.py drop_dev.json            coverage, and the accuracy on the sample
    python benchmarks/rewriting_drop.py drop_dev.json --show     the same, with each row of the sample
    python benchmarks/rewriting_drop.py drop_dev.json --draw 200 --seed 7     a new sample to label

The sample is model-labelled. Each label is stored with the checksum of its statement, so a statement that has
changed since counts as unlabelled.
"""

import argparse
import csv
import random
import re
import zlib
from collections import Counter
from pathlib import Path

from scipy.stats import binomtest

from qarr.augmenting.rewriting import Rewrite, rewrite_all
from qarr.datasets import load_examples
from qarr.examples import Example

DEFAULT_LABELS_PATH = Path(__file__).with_name("rewriting_drop_labels.tsv")
WH_WORD = re.compile(r"\b(what|which|who|whom|whose|when|where|why|how)\b", re.IGNORECASE)

Row = tuple[Example, Rewrite]


def get_answer_spans(example: Example) -> tuple[str, ...]:
    return example.answers[0].texts if example.answers else ()


def compute_checksum(result: Rewrite) -> str:
    return f"{zlib.crc32((result.statement or '').encode()):08x}"


def print_row(row: Row, label: str = "") -> None:
    example, result = row
    print(
        example.id,
        compute_checksum(result),
        label,
        example.question,
        "; ".join(get_answer_spans(example)),
        result.statement,
        sep="\t",
    )


def report_coverage(rows: list[Row]) -> None:
    wh_results = [result for example, result in rows if WH_WORD.search(example.question)]
    print(f"{len(rows):,} questions, {len(wh_results):,} with a wh-word. Of those:")
    print(f"  with a statement  {sum(result.statement is not None for result in wh_results) / len(wh_results):.1%}")
    print(f"  with a tail too   {sum(result.tail is not None for result in wh_results) / len(wh_results):.1%}")
    for reason, count in Counter(result.skipped for result in wh_results if result.skipped).most_common():
        print(f"  {reason}: {count}")


def report_labels(rows: list[Row], path: Path, verbose: bool) -> None:
    rows_by_id = {row[0].id: row for row in rows}
    counts: Counter[str] = Counter()
    with path.open(encoding="utf-8") as file:
        for entry in csv.DictReader(file, delimiter="\t"):
            row = rows_by_id.get(entry["id"])
            label = "not in this file" if row is None else entry["label"]
            if row is not None and compute_checksum(row[1]) != entry["checksum"]:
                label = "changed since labelled"
            counts[label] += 1
            if verbose and row is not None:
                print_row(row, label)
    print(f"Model-labelled sample of {counts.total()}:")
    for label, count in counts.most_common():
        print(f"  {label}: {count} ({count / counts.total():.1%})")
    interval = binomtest(counts["right"], counts.total()).proportion_ci(method="wilson")
    print(f"  95% Wilson interval of the share that is right: {interval.low:.1%} to {interval.high:.1%}")


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a DROP file")
    parser.add_argument("--labels", type=Path, default=DEFAULT_LABELS_PATH, help="a TSV file of id, checksum and label")
    parser.add_argument("--show", action="store_true", help="print the labelled rows")
    parser.add_argument("--draw", type=int, help="print this many random rewrites instead")
    parser.add_argument("--seed", type=int, default=42)
    arguments = parser.parse_args()
    examples = load_examples(arguments.data)
    rows = list(
        zip(examples, rewrite_all((example.question, get_answer_spans(example)) for example in examples), strict=True)
    )
    if arguments.draw:
        rewritten_rows = [row for row in rows if row[1].statement]
        for row in random.Random(arguments.seed).sample(rewritten_rows, min(arguments.draw, len(rewritten_rows))):
            print_row(row)
    else:
        report_coverage(rows)
        report_labels(rows, arguments.labels, arguments.show)


if __name__ == "__main__":
    run_benchmark()
