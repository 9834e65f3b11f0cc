"""F1 and speed of one QASE-trained model with each decoding: generation, the span head alone, and reranking.

python benchmarks/head_decoding.py DATA [--test TEST] [--shots 144] [--limit 130] [--model flan-t5-small]

Without --test, the test questions are held out of DATA by passage, as in `qarr fewshot`.
"""

import json
from tempfile import TemporaryDirectory
from time import process_time

import typer

import qarr
from qarr.datasets.config import DatasetConfig
from qarr.evaluation.evaluator import sample_test_examples
from qarr.inference.config import GENERATIVE_DECODINGS


def run_benchmark(
    data: str, test: str | None = None, shots: int = 144, limit: int = 130, model: str = "flan-t5-small"
) -> None:
    splits = DatasetConfig().open_splits(data, test)
    examples = sample_test_examples(splits.test, limit)
    with TemporaryDirectory() as directory:
        run = qarr.finetune(
            model, splits.train(shots, 42), head="qase", epochs=1, batch_size=3, dropout=False, out=directory
        )
        for decoding in GENERATIVE_DECODINGS:
            reader = qarr.Reader.load(run, decoding=decoding)
            start_time = process_time()
            answers = {prediction.id: prediction.answers for prediction in reader.answer_all(examples)}
            result = {"decoding": decoding, "cpu_seconds": process_time() - start_time}
            print(json.dumps(result | qarr.score(answers, examples).values), flush=True)


if __name__ == "__main__":
    typer.run(run_benchmark)
