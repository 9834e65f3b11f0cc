"""Measure the yield and the speed of `augment --paraphrase 1`, and its accuracy on a labelled sample.

    OMP_NUM_THREADS=1 python benchmarks/paraphrasing.py tune-1000.jsonl.gz train-sample.json.gz --show

The sample is model-labelled. Each label is stored with the checksum of its paraphrase, so a paraphrase that has changed
since counts as unlabelled.
"""

import argparse
import csv
import zlib
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import qarr
from qarr.augmenting.paraphrasing import paraphraser
from qarr.augmenting.paraphrasing.config import ParaphraseConfig
from qarr.examples import sample_in_order

LABELS_PATH = Path(__file__).with_name("paraphrasing_labels.tsv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--generator", default=ParaphraseConfig.paraphrase_generator)
    parser.add_argument("--limit", type=int, default=32, help="The number of questions from each source.")
    parser.add_argument("--seed", type=int, default=36)
    parser.add_argument("--show", action="store_true", help="Print each paraphrase.")
    arguments = parser.parse_args()
    samples = {
        Path(source).name: sample_in_order(qarr.load_examples(source), arguments.limit, arguments.seed)
        for source in arguments.data
    }
    options = {"ratio": 0, "paraphrase": 1, "paraphrase_generator": arguments.generator, "seed": arguments.seed}
    with TemporaryDirectory() as output_directory:
        start_time = process_time()
        run = qarr.augment(list(samples.values()), out=output_directory, device="cpu", **options)
        cpu_seconds = process_time() - start_time
        questions = {example.id: example.question for example in qarr.load_examples(run.path)}
        candidate_count = (run.path / paraphraser.CANDIDATES_FILE).read_text().count('"similarity"')
    with LABELS_PATH.open(encoding="utf-8") as file:
        labels = {(row["id"], row["checksum"]): row["label"] for row in csv.DictReader(file, delimiter="\t")}
    for name, examples in samples.items():
        label_counts: Counter[str] = Counter()
        for example in examples:
            if text := questions.get(f"{example.id}-paraphrase-1"):
                checksum = f"{zlib.crc32(text.encode()):08x}"
                label_counts[label := labels.get((example.id, checksum), "unlabelled")] += 1
                if arguments.show:
                    print(example.id, checksum, label, example.question, text, example.answers[0].texts, sep="\t")
        print(f"{name}: {label_counts.total()} of {len(examples)} questions have a paraphrase: {dict(label_counts)}")
    print(f"Dropped, of {candidate_count} samples: {run['skipped']}")
    print(f"{run['counts']['original'] / cpu_seconds:.2f} questions per CPU second, including model loading")


if __name__ == "__main__":
    main()
