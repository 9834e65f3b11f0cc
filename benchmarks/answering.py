"""Inference throughput of qarr, `generate` and CTranslate2, on the same questions and weights.

python benchmarks/answering.py DATA [--model t5-small] [--questions 200] [--random-weights] [--side qarr-fp32]

Each implementation (--side) is timed from token ids to text, after a warm-up, and decodes greedily. With
--random-weights only the config and tokenizer are read, every answer has 6 tokens, and there is no F1.
"""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
import typer
from harness import BenchmarkConfig, OperationCounter, compare_throughput, get_synchronized_time

import qarr
from qarr.evaluation.evaluator import predict_queries
from qarr.examples import sample_in_order
from qarr.inference.config import InferenceConfig
from qarr.inference.queries import Query, build_queries
from qarr.models.config import PromptConfig
from qarr.models.device import configure_process, select_device
from qarr.models.loading import ModelLoader, open_model
from qarr.models.targets import TargetEncoder
from qarr.progress import ProgressLogger

_BATCH_SIZE, _RANDOM_ANSWER_TOKENS = 16, 6

Implementation = tuple[Callable[[Sequence[Query]], list[str]], OperationCounter | None]


def run_benchmark(
    data: str,
    model: str = "t5-small",
    questions: int = 200,
    random_weights: bool = False,
    side: list[str] | None = None,
) -> None:
    config = BenchmarkConfig(model, data, random_weights)
    factories = {
        "qarr": _create_qarr,
        "generate": _create_generate,
        "ctranslate2": _create_ctranslate2,
        "qarr-fp32": partial(_create_qarr, precision="fp32"),
    }
    baseline_names = ["generate", *(["ctranslate2"] if find_spec("ctranslate2") and not random_weights else [])]
    compare_throughput(
        config,
        {name: partial(_measure_throughput, factory, config, questions) for name, factory in factories.items()},
        side or ["qarr", *baseline_names],
    )


def _measure_throughput(
    factory: Callable[[BenchmarkConfig, ModelLoader], Implementation], config: BenchmarkConfig, question_count: int
) -> dict[str, Any]:
    loader = open_model(
        config.model, PromptConfig(max_answer_tokens=_RANDOM_ANSWER_TOKENS if config.random_weights else None)
    )
    all_examples = qarr.load_examples(config.data)
    examples = all_examples.subset(sample_in_order(all_examples, question_count, seed=0))
    queries = build_queries(loader.prompt_encoder, examples)
    answer_queries, counter = factory(config, loader)
    answer_queries(queries if torch.cuda.is_available() else queries[:2])
    if counter:
        counter.operation_count = 0
    start_time = get_synchronized_time()
    answers = dict(zip((query.id for query in queries), answer_queries(queries), strict=True))
    seconds = get_synchronized_time() - start_time
    result = {"questions": len(examples), "per_second": len(examples) / seconds}
    result |= {} if config.random_weights else {"f1": qarr.score(answers, examples)["f1"]}
    return result | (counter.compute_utilization(seconds) if counter else {})


def _create_qarr(config: BenchmarkConfig, loader: ModelLoader, precision: str = "auto") -> Implementation:
    configure_process()
    grounding = "free" if config.random_weights else "passage"
    reader = qarr.Reader.from_loader(
        loader, select_device("auto", precision), InferenceConfig(grounding), config.load_model(loader)
    )
    counter = OperationCounter(reader.model, reader.device_config.precision)
    return lambda queries: [
        prediction.answer for prediction in predict_queries(reader, queries, ProgressLogger(0), "")
    ], counter


def _create_generate(config: BenchmarkConfig, loader: ModelLoader) -> Implementation:
    model, target_encoder, tokenizer = (
        config.load_model(loader),
        TargetEncoder(loader.prompt_encoder),
        loader.adapter.tokenizer,
    )
    # Disable the checkpoint's beam search, which would slow down the baseline.
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=model.config.decoder_start_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )

    def answer_queries(queries: Sequence[Query]) -> list[str]:
        outputs = []
        for start_index in range(0, len(queries), _BATCH_SIZE):
            batch = queries[start_index : start_index + _BATCH_SIZE]
            inputs = tokenizer.pad({"input_ids": [_get_input_ids(query) for query in batch]}, return_tensors="pt")
            outputs += model.generate(
                **inputs.to(model.device), max_new_tokens=_get_token_budget(target_encoder, batch)
            ).tolist()
        return [_decode_answer(target_encoder, token_ids) for token_ids in outputs]

    return answer_queries, None


def _create_ctranslate2(config: BenchmarkConfig, loader: ModelLoader) -> Implementation:
    import ctranslate2

    target_encoder, tokenizer = TargetEncoder(loader.prompt_encoder), loader.adapter.tokenizer
    with TemporaryDirectory() as directory:
        ctranslate2.converters.TransformersConverter(loader.name).convert(directory, quantization="int8", force=True)
        translator = ctranslate2.Translator(
            directory, "auto", compute_type="int8", intra_threads=torch.get_num_threads()
        )

    def answer_queries(queries: Sequence[Query]) -> list[str]:
        results = translator.translate_batch(
            [tokenizer.convert_ids_to_tokens(_get_input_ids(query)) for query in queries],
            [tokenizer.convert_ids_to_tokens(_get_prefix_ids(target_encoder, query)) for query in queries],
            max_batch_size=_BATCH_SIZE,
            beam_size=1,
            max_decoding_length=_get_token_budget(target_encoder, queries),
        )
        return [
            _decode_answer(target_encoder, tokenizer.convert_tokens_to_ids(result.hypotheses[0])) for result in results
        ]

    return answer_queries, None


def _get_input_ids(query: Query) -> list[int]:
    return query.windows[0].window.input_ids


def _get_prefix_ids(target_encoder: TargetEncoder, query: Query) -> list[int]:
    return target_encoder.get_affixes(query.windows[0].window.prompt.question).prefix_ids


def _get_token_budget(target_encoder: TargetEncoder, queries: Sequence[Query]) -> int:
    return (
        max(len(_get_prefix_ids(target_encoder, query)) for query in queries) + target_encoder.config.max_answer_tokens
    )


def _decode_answer(target_encoder: TargetEncoder, token_ids: list[int]) -> str:
    return target_encoder.tokenizer.decode_ids(token_ids).rpartition("Answer:")[2]


if __name__ == "__main__":
    typer.run(run_benchmark)
