"""`evaluate`: score a local or served model on labelled data."""

import os
from typing import Any

from qarr.commands.options import accept_options, build_config
from qarr.datasets.config import DatasetConfig
from qarr.errors import QarrError
from qarr.evaluation import evaluator
from qarr.evaluation.caveats import build_caveats
from qarr.evaluation.contamination import remove_contaminated_examples
from qarr.evaluation.endpoint_evaluator import build_endpoint_config, evaluate_endpoint
from qarr.evaluation.error_analysis import find_worst_errors
from qarr.evaluation.reliability import compute_calibration_error, find_best_threshold
from qarr.inference.config import InferenceConfig
from qarr.models.config import PromptConfig
from qarr.models.registry import ModelSource, resolve_model, select_model
from qarr.progress import ProgressLogger
from qarr.runs.directory import open_run_directory
from qarr.runs.questions import save_questions
from qarr.runs.records import PathLike
from qarr.runs.run import Run


@accept_options(InferenceConfig, PromptConfig, DatasetConfig, exclude=["objective"])
def evaluate(
    model: ModelSource | None = None,
    data: Any = None,
    *,
    limit: int | None = None,
    out: PathLike | None = None,
    endpoint: str | None = None,
    concurrency: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    **options: Any,
) -> Run:
    """Score a model with the data's official metric, and save its predictions and its worst errors.

    Args:
        model: An alias, a Hub id or a directory; None for the default reader. With `endpoint`, the served name.
        data: Labelled questions, in any form that `load_examples` reads. The default split is dev.
        limit: The size of a fixed random sample of the questions.
        out: The run directory. The default, in ./runs, is named after the settings.
        endpoint: The URL of an OpenAI-compatible server that runs the model.
        concurrency: The number of simultaneous requests to `endpoint`.
        device: "auto", or a torch device such as "cpu" or "cuda:1".
        precision: "auto", or the numeric precision of inference.
        **options: The remaining keywords of the signature: the fields of `InferenceConfig`, `PromptConfig` and
            `DatasetConfig`. Each has the meaning of the command-line option of the same name.

    Returns:
        The finished run. Its result holds the scores, `caveats` and the `worst` errors, and for a local model
        `best_threshold` and `calibration_error`.

    Raises:
        QarrError: An option, the model or the data is invalid, the model was trained on every question, or `out`
            holds another run.
    """
    inference_config, prompt_config = build_config(InferenceConfig, options), build_config(PromptConfig, options)
    dataset_config = build_config(DatasetConfig, options)
    if data is None:
        raise QarrError("evaluate needs data: the labelled questions to score the model on.")
    if endpoint is not None:
        if model is None:
            raise QarrError("--endpoint needs --model: the server's name for the model.")
        overrides = {"max_length": prompt_config.max_length is not None, "device": device != "auto"}
        overrides["precision"] = precision != "auto"
        local_options = [*evaluator.get_inference_overrides(inference_config), *filter(overrides.get, overrides)]
        if flags := " and ".join(f"--{name.replace('_', '-')}" for name in local_options):
            raise QarrError(f"With --endpoint the server runs the model, so leave out {flags}.")
        config = build_endpoint_config(endpoint, os.fspath(model), prompt_config.max_answer_tokens, concurrency)
        return evaluate_endpoint(config, _load_test_set(data, dataset_config, limit), prompt_config, out)
    if concurrency is not None:
        raise QarrError("--concurrency applies only to --endpoint.")

    # These modules import torch and transformers, which endpoint evaluation does not need.
    from qarr.inference.factory import check_decoding
    from qarr.inference.queries import build_queries
    from qarr.inference.reader import Reader
    from qarr.models.adapters.encoder import is_bare_encoder
    from qarr.models.device import configure_process, select_device
    from qarr.models.loading import open_model
    from qarr.models.settings import get_model_settings

    model = select_model(model)
    resolve_model(model)
    test_set = _load_test_set(data, dataset_config, limit)
    inference_config = test_set.resolve_threshold(inference_config)
    configure_process()
    device_config, loader = select_device(device, precision), open_model(model, prompt_config)
    check_decoding(inference_config.decoding, loader.prompt_encoder, has_head=loader.config.head != "none")
    history, template = loader.config.history, loader.config.template
    is_base = not history and (prompt_config.template is None or template == open_model(model).config.template)
    examples, overlap_counts = remove_contaminated_examples(loader.config, test_set.examples)
    settings = test_set.to_settings("data") | evaluator.get_inference_settings(inference_config, loader.config)
    settings |= get_model_settings(loader, device_config)
    with open_run_directory("evaluate", settings, out, parents={"model": loader.name}) as run:
        if not run.is_complete:
            save_questions(test_set.examples, run.path)
            reader = Reader.from_loader(loader, device_config, inference_config)
            progress = ProgressLogger(
                evaluator.QUESTION_COST * len(examples), hint="To shorten this run, pass --limit."
            )
            queries = build_queries(loader.prompt_encoder, examples)
            evaluation = evaluator.evaluate_reader(reader, examples, queries, run.path, progress, examples.name)
            result = (
                evaluation.to_record() | overlap_counts | {"random_head": is_bare_encoder(loader.adapter.hf_config)}
            )
            result |= {
                "model": loader.name,
                "base_model": loader.config.base if history else loader.name,
                "is_base": is_base,
                "data": examples.name,
                "grounding": reader.grounding,
                "best_threshold": find_best_threshold(evaluation, inference_config.min_confidence),
                "calibration_error": compute_calibration_error(evaluation),
                "caveats": build_caveats(loader.config.base, test_set, [result], history),
                "worst": find_worst_errors(evaluation),
            }
            run.save_result(result)
    return run.to_run()


def _load_test_set(data: Any, dataset_config: DatasetConfig, limit: int | None) -> evaluator.EvaluationSet:
    return evaluator.build_evaluation_set(dataset_config.load_examples(data, default_split="dev"), limit, data)
