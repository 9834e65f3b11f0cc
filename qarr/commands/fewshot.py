"""`fewshot`: one trial for each shot count and seed, each from fresh weights."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain
from typing import Any

from qarr.commands.options import accept_options, build_config
from qarr.datasets.config import DatasetConfig
from qarr.datasets.splits import SEEDS, SHOTS
from qarr.errors import InvalidParameterError, QarrError
from qarr.evaluation.evaluator import build_evaluation_set, get_inference_overrides
from qarr.experiments.base_model import open_control_model, plan_base_trial
from qarr.experiments.executors.process_pool import open_process_pool
from qarr.experiments.executors.ray import open_ray_executor
from qarr.experiments.executors.serial import SerialExecutor, TrialExecutor
from qarr.experiments.grid import Grid, run_grid, upgrade_result
from qarr.experiments.trial import TrialConfig, plan_trial, plan_zero_shot_trial
from qarr.inference.config import InferenceConfig
from qarr.inference.factory import check_decoding
from qarr.models.config import PromptConfig
from qarr.models.device import configure_process, select_device
from qarr.models.loading import ModelLoader, open_model
from qarr.models.registry import ModelSource, resolve_model
from qarr.runs.directory import find_newest_run
from qarr.runs.hashing import hash_examples
from qarr.runs.records import PathLike
from qarr.runs.run import Run
from qarr.training.config import MonitoringConfig, TrainingConfig
from qarr.training.distributed import is_distributed
from qarr.validation import check_range

_CONFIG_CLASSES = (TrainingConfig, MonitoringConfig, InferenceConfig, PromptConfig, DatasetConfig)


@accept_options(*_CONFIG_CLASSES, exclude=["seed", "min_confidence"])
def fewshot(
    model: ModelSource | None = None,
    data: Any = None,
    *,
    shots: Sequence[int] = SHOTS,
    seeds: Sequence[int] = SEEDS,
    test: Any = None,
    limit: int | None = None,
    out: PathLike | None = None,
    zero_shot: bool = True,
    control: bool = False,
    keep_models: bool = False,
    ray: str | None = None,
    jobs: int = 1,
    device: str = "auto",
    precision: str = "auto",
    **options: Any,
) -> Run:
    """Fine-tune and test a model once for each shot count and seed.

    Args:
        model: An alias, a Hub id or a directory. The default is the newest `pretrain` run in ./runs.
        data: A Splinter directory, or labelled questions to sample from. The default is $QARR_DATA, or "squad".
        shots: The training set sizes.
        seeds: The seeds of sampling and training.
        test: The test set. The default is the dev split of `data`, or a part of it held out by passage.
        limit: The size of a fixed random sample of the test set.
        out: The run directory. The default, in ./runs, is named after the settings.
        zero_shot: Also score the model before fine-tuning, and its untrained base in the base's own template.
        control: Also run the same grid on the model that `model` was trained from.
        keep_models: Save the model of each trial.
        ray: The address of a Ray cluster that runs the trials: HOST:PORT or "auto".
        jobs: The number of simultaneous trials on one machine.
        device: "auto", or a torch device such as "cpu" or "cuda:1".
        precision: "auto", or the numeric precision.
        **options: The remaining keywords of the signature: the fields of `TrainingConfig`, `MonitoringConfig`,
            `InferenceConfig`, `PromptConfig` and `DatasetConfig`. Each has the meaning of the command-line option of
            the same name.

    Returns:
        The finished run. Its result holds `results` by shot count, `zero_shot`, `base`, `control` and `caveats`.

    Raises:
        QarrError: An option, the model or the data is invalid, or `out` holds another run.
        TrainingError: Training or a worker failed. The same call resumes the run.
    """
    shots, seeds = _parse_integers("shots", shots, minimum=1), _parse_integers("seeds", seeds, minimum=0)
    check_range("jobs", jobs, 1)
    training_config, prompt_config = build_config(TrainingConfig, options), build_config(PromptConfig, options)
    config = TrialConfig(build_config(InferenceConfig, options), build_config(MonitoringConfig, options), keep_models)
    if is_distributed():
        raise QarrError("fewshot distributes its trials with --jobs or --ray. torchrun is for pretrain and finetune.")
    model = find_newest_run("pretrain", "--model") if model is None else model
    resolve_model(model)
    data = os.environ.get("QARR_DATA") or "squad" if data is None else data
    splits = build_config(DatasetConfig, options).open_splits(data, test)
    samples = splits.sample_training_sets(shots, seeds)
    test_set = build_evaluation_set(splits.test, limit, splits.test_source)
    config = replace(config, inference=test_set.resolve_threshold(config.inference))
    data_hash = hash_examples(chain.from_iterable(samples.values()))
    shared_settings: dict[str, Any] = {"shots": shots, "seeds": seeds, "data": data_hash}
    shared_settings |= {"trained_on": splits.name, **test_set.to_settings("test"), "grounding": None}
    shared_settings |= get_inference_overrides(config.inference) | {"keep_models": keep_models, "zero_shot": zero_shot}

    def plan_grid(loader: ModelLoader) -> Grid:
        check_decoding(config.inference.decoding, loader.prompt_encoder, has_head=training_config.head != "none")
        trials = [plan_zero_shot_trial(loader, test_set.examples)] if zero_shot else []
        for (shot_count, seed), examples in samples.items():
            trials.append(
                plan_trial(loader, shot_count, examples, test_set.examples, replace(training_config, seed=seed))
            )
        settings = shared_settings | training_config.to_record(loader.adapter.learning_rate)
        del settings["seed"]
        answer_limit = max(trial.plan.model_config.max_answer_tokens for trial in trials if trial.plan)
        if answer_limit != loader.config.max_answer_tokens:  # Distinguishes this run from one with a fixed limit.
            settings["fitted_answer_tokens"] = answer_limit
        return Grid(loader, trials, config, test_set, splits.protocol, settings)

    configure_process()
    loader = open_model(model, prompt_config)
    control_grid = plan_grid(open_control_model(loader)) if control else None
    grid = plan_grid(loader)
    base = plan_base_trial(loader, grid.trials[0]) if zero_shot else None
    with _open_executor(ray, jobs, device, precision) as executor:
        return upgrade_result(run_grid(replace(grid, control=control_grid, base=base), executor, out))


def _open_executor(ray: str | None, jobs: int, device: str, precision: str) -> AbstractContextManager[TrialExecutor]:
    if ray is not None:
        return open_ray_executor(ray, jobs, device, precision)
    if jobs > 1:
        return open_process_pool(jobs, device, precision)
    return nullcontext(SerialExecutor(select_device(device, precision)))


def _parse_integers(parameter: str, values: int | Sequence[int], minimum: int) -> list[int]:
    values = [values] if isinstance(values, int) else list(values)
    if not values or len(set(values)) < len(values) or not all(isinstance(value, int) for value in values):
        raise InvalidParameterError(parameter, values, "a non-empty list of distinct integers")
    check_range(parameter, min(values), minimum)
    return values
