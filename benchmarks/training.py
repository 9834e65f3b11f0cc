"""Training throughput of qarr and Seq2SeqTrainer, on the same rows.

python benchmarks/training.py DATA [--model bart] [--rows 96] [--batch-size 8] [--random-weights]

Each implementation (--side) is timed over whole epochs, from token ids, after its first step (on CUDA, after
its first epoch).
"""

from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
import typer
from harness import BenchmarkConfig, OperationCounter, compare_throughput, get_synchronized_time

import qarr
from qarr.examples import sample_in_order
from qarr.models.config import PromptConfig
from qarr.models.device import configure_process, has_bf16, select_device
from qarr.models.loading import ModelLoader, open_model
from qarr.training.config import TrainingConfig
from qarr.training.features import TrainingFeature, build_features
from qarr.training.loss import TrainingModule
from qarr.training.trainer import run_training_loop


def run_benchmark(
    data: str,
    model: str = "bart",
    rows: int = 96,
    batch_size: int = 8,
    random_weights: bool = False,
    dropout: bool = True,
    side: list[str] | None = None,
) -> None:
    """--no-dropout applies only to qarr."""
    config, train_qarr = BenchmarkConfig(model, data, random_weights), partial(_train_qarr, dropout=dropout)
    trainers = {
        "qarr": train_qarr,
        "defaults": _train_seq2seq_trainer,
        "tuned": partial(_train_seq2seq_trainer, is_tuned=True),
    }
    trainers |= {f"qarr-{head}": partial(train_qarr, head=head) for head in ("baseline", "qase")}
    benchmarks = {
        name: partial(_measure_throughput, train_function, config, rows, batch_size)
        for name, train_function in trainers.items()
    }
    compare_throughput(config, benchmarks, side or ["qarr", "defaults", "tuned"])


def _measure_throughput(
    train_function: Callable[..., Any], config: BenchmarkConfig, row_count: int, batch_size: int
) -> dict[str, Any]:
    loader = open_model(config.model, PromptConfig(template="predefined"))
    features, _ = build_features(
        loader.prompt_encoder, sample_in_order(qarr.load_examples(config.data), row_count, seed=0)
    )
    steps_per_epoch = -(-len(features) // batch_size)
    warmup_steps, epoch_count = (steps_per_epoch, 4) if torch.cuda.is_available() else (1, 1)
    step_end_times: list[float] = []
    model = config.load_model(loader)
    counter = train_function(
        loader,
        model,
        features,
        batch_size,
        warmup_steps + epoch_count * steps_per_epoch,
        lambda: step_end_times.append(get_synchronized_time()),
    )
    seconds = step_end_times[-1] - step_end_times[warmup_steps - 1]
    result = {"batch": batch_size, "per_second": epoch_count * len(features) / seconds}
    return result | (counter.compute_utilization(seconds) if counter else {})


def _train_qarr(
    loader: ModelLoader,
    model: Any,
    features: list[TrainingFeature],
    batch_size: int,
    step_count: int,
    on_step: Callable[[], None],
    head: str = "none",
    dropout: bool = True,
) -> OperationCounter:
    configure_process()
    device_config = select_device()
    counter = OperationCounter(model, device_config.precision)

    def record_step(losses: list[float]) -> None:
        counter.operation_count *= len(losses) > 1
        on_step()

    module = TrainingModule(model, loader.load_head(head, 0, device_config.device), loader.adapter, device_config)
    training_config = TrainingConfig(batch_size=batch_size, dropout=dropout)
    run_training_loop(module, features, step_count, training_config, on_step=record_step)
    return counter


def _train_seq2seq_trainer(
    loader: ModelLoader,
    model: Any,
    features: list[TrainingFeature],
    batch_size: int,
    step_count: int,
    on_step: Callable[[], None],
    is_tuned: bool = False,
) -> None:
    """`is_tuned` groups by length, and uses bf16 if the hardware has it: emulating it would slow down the baseline."""
    options: dict[str, Any] = {"save_strategy": "no", "report_to": [], "disable_tqdm": True}
    if is_tuned:
        torch.backends.cuda.enable_cudnn_sdp(False)  # As in qarr: cuDNN builds a new plan for every shape.
        is_cpu = model.device.type == "cpu"
        options |= {"train_sampling_strategy": "group_by_length", "bf16": has_bf16(model.device), "use_cpu": is_cpu}
    callback = transformers.TrainerCallback()
    callback.on_step_end = lambda *_, **__: on_step()
    with TemporaryDirectory() as directory:
        trainer = transformers.Seq2SeqTrainer(
            model,
            transformers.Seq2SeqTrainingArguments(
                directory, max_steps=step_count, per_device_train_batch_size=batch_size, **options
            ),
            transformers.DataCollatorForSeq2Seq(loader.adapter.tokenizer),
            [{"input_ids": feature.window.input_ids, "labels": feature.target_ids} for feature in features],
            callbacks=[callback],
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()


if __name__ == "__main__":
    typer.run(run_benchmark)
