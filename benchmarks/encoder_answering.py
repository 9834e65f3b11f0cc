"""An encoder reader's speed from text to answer: qarr, stock transformers, ONNX Runtime, OpenVINO and Haystack.

python benchmarks/encoder_answering.py DATA[:COUNT]... --exports DIR --calibration TRAIN [--side qarr]...

Each implementation (--side) has its own process. After a warm-up they take turns on chunks of the same questions, and
are timed in process CPU seconds, so that other load on the machine affects all alike. Exports are kept in --exports.
"""

import argparse
import gzip
import json
import multiprocessing
import os
import random
import re
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from itertools import batched, chain
from pathlib import Path
from time import process_time

import encoder_engines as engines

CHUNK_CHARACTERS, CALIBRATION_QUESTIONS = 8000, 16
THREAD_COUNT = int(os.environ.setdefault("OMP_NUM_THREADS", "1"))


def create_qarr(model_name, _, precision="auto"):
    from harness import OperationCounter

    import qarr
    from qarr.models.device import configure_process

    configure_process()
    reader = qarr.Reader.load(model_name, device="cpu", precision=precision)

    def answer_examples(examples, *, can_abstain):
        predictions = reader.answer_batch([(example["question"], example["context"]) for example in examples])
        return [
            item.answer if can_abstain or not item.candidates else item.candidates[0].answer for item in predictions
        ]

    return answer_examples, OperationCounter(reader.model, reader.device_config.precision)


def create_stock(model_name, _):
    from harness import OperationCounter
    from rival import MAX_ANSWER_TOKENS, predict_answers
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    model, tokenizer = (loader.from_pretrained(model_name) for loader in (AutoModelForQuestionAnswering, AutoTokenizer))

    def answer_examples(examples, **options):
        return [predict_answers(model, tokenizer, example, [MAX_ANSWER_TOKENS], **options)[0] for example in examples]

    return answer_examples, OperationCounter(model, "fp32")


def create_haystack(model_name, _):
    os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
    from harness import OperationCounter
    from haystack import Document
    from haystack_integrations.components.readers.transformers import TransformersExtractiveReader

    reader = TransformersExtractiveReader(model_name, top_k=1, max_seq_length=engines.MAX_LENGTH, max_batch_size=1)
    reader.warm_up()

    def answer_examples(examples, *, can_abstain):
        results = [
            reader.run(row["question"], [Document(content=row["context"])], no_answer=can_abstain) for row in examples
        ]
        return [max(result["answers"], key=lambda answer: answer.score).data or "" for result in results]

    return answer_examples, OperationCounter(reader.model, "fp32")


def create_engine(load_engine, _, export_directory):
    reader = engines.EngineReader(export_directory, load_engine(export_directory, THREAD_COUNT))
    return reader.answer_examples, reader


SIDES = {  # Each side's factory, and the precision of its matrix products.
    "qarr": (create_qarr, "int8"),
    "stock": (create_stock, "fp32"),
    "onnxruntime": (partial(create_engine, engines.load_onnxruntime), "int8"),
    "openvino": (partial(create_engine, engines.load_openvino), "int8"),
    "haystack": (create_haystack, "fp32"),
    "qarr-fp32": (partial(create_qarr, precision="fp32"), "fp32"),
}


@cache
def load_side(side, model_name, export_directory):
    answer_examples, counter = SIDES[side][0](model_name, export_directory)
    answer_examples([{"question": "Who wrote it?", "context": "Ada wrote it in May. " * 20}], can_abstain=False)
    return answer_examples, counter


def time_chunk(side, arguments, examples, can_abstain):
    """Return the answers, the CPU seconds, the linear layers' operations, and this process's peak memory in MB."""
    answer_examples, counter = load_side(side, arguments.model, arguments.exports)
    counter.operation_count, start_time = 0, process_time()
    answers = answer_examples(examples, can_abstain=can_abstain)
    seconds = process_time() - start_time
    # Unlike ru_maxrss, VmHWM doesn't inherit the parent's peak.
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return answers, seconds, counter.operation_count, peak_kb >> 10


def sample_examples(path, count):
    """Return `count` questions of a gzipped file in SQuAD's layout, and whether any in the file is unanswerable."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        paragraphs = [paragraph for article in json.load(file)["data"] for paragraph in article["paragraphs"]]
    examples = [row | {"context": paragraph["context"]} for paragraph in paragraphs for row in paragraph["qas"]]
    return random.Random(0).sample(examples, count or len(examples)), not all(row["answers"] for row in examples)


def export_models(arguments):
    directory = arguments.exports
    if {"onnxruntime", "openvino"} & set(arguments.side) and not (directory / "fp32.onnx").exists():
        engines.export_onnx(arguments.model, directory)
    if "onnxruntime" in arguments.side and not (directory / "int8.onnx").exists():
        engines.quantize_for_onnxruntime(directory)
    if "openvino" in arguments.side and not (directory / "int8.xml").exists():
        engines.quantize_for_openvino(directory, sample_examples(arguments.calibration, CALIBRATION_QUESTIONS)[0])


def compare_sides(workers, arguments, source):
    from harness import OperationCounter
    from torch import nn

    import qarr

    path, _, count = source.partition(":")
    examples, can_abstain = sample_examples(path, int(count or 0))
    chunk_size = max(1, CHUNK_CHARACTERS * len(examples) // sum(len(example["context"]) for example in examples))
    results = {side: [] for side in workers}
    for chunk in batched(examples, chunk_size):
        for side, worker in workers.items():
            results[side].append(worker.submit(time_chunk, side, arguments, chunk, can_abstain).result())
    ids, labelled = [example["id"] for example in examples], qarr.load_examples(path)
    labelled = labelled.subset([example for example in labelled if example.id in ids])
    for side, chunk_results in results.items():
        answers, seconds, operation_counts, peak_mb = zip(*chunk_results, strict=True)
        counter = OperationCounter(nn.Identity(), SIDES[side][1])
        counter.operation_count = sum(operation_counts)
        utilization = counter.compute_utilization(sum(seconds) / THREAD_COUNT)
        yield {
            "data": source,
            "side": side,
            "seconds_per_question": round(sum(seconds) / len(examples), 3),
            "f1": round(qarr.score(dict(zip(ids, chain(*answers), strict=True)), labelled)["f1"], 1),
            "peak_mb": max(peak_mb),
            "share_of_peak": round(utilization["share_of_peak"], 2),
            "peak_g_per_second": round(utilization["peak_g_per_second"]),
        }


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help="a gzipped file in SQuAD's layout, and optionally :COUNT to sample it")
    parser.add_argument("--model", default="deepset/roberta-base-squad2", help="a RoBERTa reader")
    parser.add_argument("--exports", type=Path, required=True, help="the directory for this model's exports")
    parser.add_argument("--calibration", type=Path, required=True, help="questions for OpenVINO's quantization")
    parser.add_argument("--side", action="append", choices=SIDES)
    arguments = parser.parse_args()
    arguments.side = arguments.side or list(SIDES)[:-1]
    create_worker = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"))
    with create_worker() as exporter:
        exporter.submit(export_models, arguments).result()
    with ExitStack() as stack:
        workers = {side: stack.enter_context(create_worker()) for side in arguments.side}
        for source in arguments.data:
            for row in compare_sides(workers, arguments, source):
                print(json.dumps(row), flush=True)


if __name__ == "__main__":
    run_benchmark()
