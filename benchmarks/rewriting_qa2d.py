"""Score the rewriter against the human-written reference statements in QA2D (Demszky et al. 2018).

python benchmarks/rewriting_qa2d.py dev.tsv
"""

import argparse
import csv
import gzip
import re
from pathlib import Path

from nltk.translate.bleu_score import corpus_bleu

from qarr.augmenting.rewriting import rewrite_all


def tokenize_text(text: str | None) -> list[str]:
    return re.findall(r"\w+", (text or "").lower())


def report_scores(name: str, statements: list[str | None], references: list[str]) -> None:
    predicted, expected = list(map(tokenize_text, statements)), list(map(tokenize_text, references))
    bleu = 100 * corpus_bleu([[tokens] for tokens in expected], predicted)
    exact_match = (
        100 * sum(actual == tokens for actual, tokens in zip(predicted, expected, strict=True)) / len(expected)
    )
    print(f"{name:<18}{len(expected):>6}{statements.count(None):>9}{bleu:>7.1f}{exact_match:>7.1f}")


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a QA2D file: .tsv or .tsv.gz")
    path = parser.parse_args().file
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    statements = [result.statement for result in rewrite_all((row["question"], [row["answer"]]) for row in rows)]
    references = [row["turker_answer"] for row in rows]
    print(f"{'':<18}{'rows':>6}{'skipped':>9}{'BLEU':>7}{'exact':>7}")
    report_scores("qarr", statements, references)
    report_scores("  rows 1, 3, ...", statements[::2], references[::2])
    report_scores("  rows 2, 4, ...", statements[1::2], references[1::2])
    if "rule-based" in rows[0]:
        report_scores("published rules", [row["rule-based"] for row in rows], references)


if __name__ == "__main__":
    run_benchmark()
