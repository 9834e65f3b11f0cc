"""`pretrain` and `finetune`: train one model and save it."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any

from qarr.commands.augment import SOURCES_FILE, read_augment_run
from qarr.commands.calibration import calibrate_reader, prepare_calibration_set
from qarr.commands.options import accept_options, build_config
from qarr.datasets.config import DatasetConfig
from qarr.datasets.source_types import get_pretraining_split
from qarr.inference.config import InferenceConfig
from qarr.inference.reader import Reader
from qarr.models.card import write_model_card
from qarr.models.config import PromptConfig, write_model_config
from qarr.models.device import configure_process, select_device
from qarr.models.loading import open_model
from qarr.models.registry import ModelSource, resolve_model
from qarr.models.settings import get_model_settings
from qarr.progress import ProgressLogger
from qarr.runs.directory import find_newest_run, open_run_directory
from qarr.runs.hashing import hash_examples
from qarr.runs.records import PathLike
from qarr.runs.run import Run
from qarr.storage import read_record
from qarr.templates import Template
from qarr.training.config import MonitoringConfig, TrainingConfig
from qarr.training.distributed import init_distributed
from qarr.training.planning import AugmentSources, plan_training
from qarr.training.runner import format_step, train_model

log = logging.getLogger("qarr")

_HINT = "To shorten this run, pass --max-steps or a smaller --model. If you interrupt it, the same command resumes it."


@dataclass(frozen=True)
class RunOptions:
    calibration_data: Any = None
    out: PathLike | None = None
    device: str = "auto"
    precision: str = "auto"


_accept_training_options = accept_options(
    RunOptions, TrainingConfig, MonitoringConfig, PromptConfig, DatasetConfig, exclude=["max_answer_tokens"]
)


@_accept_training_options
def pretrain(model: ModelSource, data: Any = None, **options: Any) -> Run:
    """Pretrain a model a second time, by default for one epoch, and save it.

    Args:
        model: An alias, a Hub id or a directory.
        data: Anything that `load_examples` reads. The default is the newest `augment` run in ./runs. The template of
            an `augment` run is the default for `template`.
        **options: The options of `finetune`.

    Returns:
        The finished run, whose directory holds the model.

    Raises:
        QarrError: An option, the model or the data is invalid, `data` is None and there is no `augment` run, or `out`
            holds another run.
        TrainingError: Training failed.
    """
    return _train_and_save("pretrain", model, find_newest_run("augment", "--data") if data is None else data, options)


@_accept_training_options
def finetune(model: ModelSource, data: Any, **options: Any) -> Run:
    """Fine-tune a model on labelled questions and save it.

    Args:
        model: An alias, a Hub id or a directory.
        data: Labelled questions, in any form that `load_examples` reads.
        **options: The remaining keywords of the signature: `calibration_data`, `out`, `device`, `precision` and the
            fields of `TrainingConfig`, `MonitoringConfig`, `PromptConfig` and `DatasetConfig`. Each has the meaning of
            the command-line option of the same name.

    Returns:
        The finished run, whose directory holds the model. Its result holds `steps`, `losses` and the data's `notes`,
        and with `calibration_data` the count `calibration_questions`.

    Raises:
        QarrError: An option, the model or the data is invalid, or `out` holds another run.
        TrainingError: Training failed.
    """
    return _train_and_save("finetune", model, data, options)


def _train_and_save(kind: str, model: ModelSource, data: Any, options: dict[str, Any]) -> Run:
    config, monitoring = build_config(TrainingConfig, options), build_config(MonitoringConfig, options)
    run_options, dataset_config = build_config(RunOptions, options), build_config(DatasetConfig, options)
    resolve_model(model)
    if kind == "pretrain":
        dataset_config = replace(dataset_config, split=get_pretraining_split(data, dataset_config.split))
    examples = dataset_config.load_examples(data)
    data_template, sources = _read_augment_metadata(data)
    prompt_config = build_config(PromptConfig, options | {"template": options.get("template") or data_template})
    configure_process()
    device_config = select_device(run_options.device, run_options.precision)
    state = init_distributed(device_config)
    config = replace(config, accumulate=config.accumulate * state.size)  # Each process takes its own batches.
    loader = open_model(model, prompt_config)
    plan = plan_training(loader, examples, config, kind, sources)
    trained_loader, calibration_set = loader.with_config(plan.model_config), None
    if run_options.calibration_data is not None:
        held_out = replace(dataset_config, split=None).load_examples(run_options.calibration_data, default_split="dev")
        calibration_set = prepare_calibration_set(held_out, trained_loader.prompt_encoder)
    progress = ProgressLogger(plan.step_count, hint=_HINT)

    def report_step(losses: list[float]) -> None:
        progress.record_progress(len(losses) - progress.completed, format_step(losses, plan.step_count))

    # The main process locks the run directory. It broadcasts the path if training is pending, and then the Run.
    if not state.is_main_process:
        while isinstance(message := state.broadcast_object(), Path):
            train_model(loader, plan, device_config, message, monitoring, report_step, state)
        return message
    settings = {"data": hash_examples(examples)} | get_model_settings(loader, device_config)
    settings |= config.to_record(loader.adapter.learning_rate)
    settings |= {"calibration_data": hash_examples(calibration_set.examples)} if calibration_set else {}
    with open_run_directory(kind, settings, run_options.out, parents={"model": loader.name, "data": data}) as run:
        if not run.is_complete:
            state.broadcast_object(run.path)
            start_time, template_name, row_count = monotonic(), loader.config.template.name, len(plan.features)
            log.info(
                "Training %s on %s rows for %s steps (%s template, %s)",
                model,
                row_count,
                plan.step_count,
                template_name,
                device_config,
            )
            module, record = train_model(loader, plan, device_config, run.path, monitoring, report_step, state)
            loader.save_model(module.model, plan.model_config, run.path, module.head)
            result: dict[str, Any] = {"model": loader.name, "data": examples.name, "template": template_name}
            result |= {"grounding": plan.model_config.grounding, "rows": row_count}
            if calibration_set:  # The weights are saved first, because the Reader converts them in place.
                reader = Reader.from_loader(trained_loader, device_config, InferenceConfig(), module.model)
                model_config, result["calibration_questions"] = calibrate_reader(reader, calibration_set)
                write_model_config(model_config, run.path)
                write_model_card(model_config, run.path)
            run.save_result(result | {"seconds": round(monotonic() - start_time, 1), "notes": plan.issues} | record)
    return state.broadcast_object(run.to_run())


def _read_augment_metadata(data: Any) -> tuple[Template | None, AugmentSources | None]:
    """Return the template and the sources of `data`, or None twice if it is not an `augment` run."""
    if (run := read_augment_run(data)) is None:
        return None, None
    record = read_record(run.path / SOURCES_FILE)
    sources = AugmentSources(record["passages"], record.get("fingerprints", ()), run.result.get("generators", ()))
    return Template(**run.settings["template"]), sources
