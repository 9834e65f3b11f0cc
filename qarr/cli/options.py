"""Options that several commands share. A default of None leaves the value to the library."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import typer

DATA_HELP = "A file, a directory, a known name, a Hub id, or `sample`."
DEVICE_HELP = "auto (default), cpu, cuda, cuda:N or mps."

Data = Annotated[str, typer.Option(help=DATA_HELP)]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Model = Annotated[str, typer.Option(help="An alias (bart, t5, led, t5-small, ...), a Hub id or a directory.")]
ReaderModel = Annotated[
    str | None, typer.Option(help="An alias, a Hub id or a directory.", show_default="the default reader")
]
Out = Annotated[str | None, typer.Option(help="The output directory.", show_default="a new one in ./runs")]
Limit = Annotated[int | None, typer.Option(help="Test on a fixed random subset of this many questions.")]
Seed = Annotated[int | None, typer.Option(help="The random seed.", show_default="42")]
MinConfidence = Annotated[float | None, typer.Option(help="Give no answer below this confidence, from 0 to 1.")]


def declare_option(panel: str, help: str, default_text: str | bool = True, *, flag: str | None = None) -> Any:
    """Return an option in the help section `panel`. `flag` names a Boolean option that has no --no- form."""
    return typer.Option(*filter(None, [flag]), help=help, show_default=default_text, rich_help_panel=panel)


_dataset, _prompt, _inference, _training, _device_option = (
    partial(declare_option, panel) for panel in ("Reading data", "Prompting", "Answering", "Training", "Hardware")
)

Split = Annotated[str | None, _dataset("A data set's split, or a value of the split column.")]
Format = Annotated[str | None, _dataset("The data's format, where it is ambiguous.")]
Columns = Annotated[str | None, _dataset("Column names, as in question=query,context=text.")]
Encoding = Annotated[str | None, _dataset("The text encoding.", "detected")]


@dataclass
class DatasetOptions:
    split: Split = None
    format: Format = None
    columns: Columns = None
    encoding: Encoding = None
    documents: Annotated[
        list[str] | None, _dataset("A file or directory with the documents that the labels name. May be repeated.")
    ] = None
    no_answer_text: Annotated[str | None, _dataset("The answer that means there is none, such as NOANSWER.")] = None
    lenient: Annotated[
        bool, _dataset("Skip blank questions and unreadable documents, and rename repeated ids.", flag="--lenient")
    ] = False


@dataclass
class PromptOptions:
    template: Annotated[str | None, _prompt("A template's name or file.", "the data's or the model's")] = None
    objective: Annotated[str | None, _prompt("For T5: fill the sentinel (default), or rebuild the target.")] = None
    max_length: Annotated[int | None, _prompt("Maximum input tokens per window.", "the model's")] = None
    max_answer_tokens: Annotated[int | None, _prompt("Maximum tokens per answer.", "the model's")] = None


@dataclass
class InferenceOptions:
    grounding: Annotated[
        str | None, _inference("passage: answers are spans. free: they need not be.", "the model's own")
    ] = None
    decoding: Annotated[
        str | None,
        _inference("Encoder models: expected-f1 (default), argmax. Others: generate (default), head, rerank."),
    ] = None
    no_answer_threshold: Annotated[
        float | None,
        _inference(
            "Give no answer above this probability that there is none; 1 always answers.", "the model's, or 0.5"
        ),
    ] = None
    max_windows: Annotated[
        int | None, _inference("Maximum windows read per question.", "16 if the model can abstain, otherwise all")
    ] = None


@dataclass
class TrainingOptions:
    max_steps: Annotated[int | None, _training("Train for this many steps.")] = None
    epochs: Annotated[float | None, _training("Train for this many epochs.")] = None
    batch_size: Annotated[int | None, _training("Rows per batch.", "4")] = None
    accumulate: Annotated[int | None, _training("Batches per optimizer step.", "1")] = None
    learning_rate: Annotated[float | None, _training("The peak learning rate.", "by model type")] = None
    dropout: Annotated[bool, _training("Without the model's dropout, steps are faster and F1 is lower.")] = True
    train_embeddings: Annotated[bool, _training("Train the token embeddings too.", flag="--train-embeddings")] = False
    head: Annotated[str | None, _training("A span-tagging head to train too: qase, baseline or none (default).")] = None
    beta: Annotated[float | None, _training("The weight of the head's loss.", "1")] = None
    lora: Annotated[bool, _training("Train LoRA adapters, and merge them when done.", flag="--lora")] = False
    blend: Annotated[float | None, _training("The fraction of the initial weights in the saved ones.", "0")] = None
    save_every: Annotated[float | None, _training("Seconds between checkpoints.", "300")] = None
    log_to: Annotated[list[str] | None, _training("Also log losses to tensorboard or wandb.")] = None


@dataclass
class ExecutorOptions:
    ray: Annotated[str | None, _device_option("Run the trials on this Ray cluster: HOST:PORT or auto.")] = None
    jobs: Annotated[int | None, _device_option("Concurrent trials per machine.", "1")] = None


@dataclass
class DeviceOptions:
    device: Annotated[str | None, _device_option(DEVICE_HELP)] = None
    precision: Annotated[str | None, _device_option("auto (default), bf16, fp32 (exact), or int8 (for answering).")] = (
        None
    )


def add_option_groups[F: Callable[..., None]](*groups: type, exclude: Collection[str] = ()) -> Callable[[F], F]:
    """Return a decorator that adds the fields of `groups`, except `exclude`, to the signature that Typer reads.

    The command receives their values in its `**kwargs`. Its own parameter takes precedence over a field of that name.
    """

    def extend_signature(command: F) -> F:
        signatures = [inspect.signature(command), *map(inspect.signature, groups)]
        parameters: dict[str, inspect.Parameter] = {}
        for signature in signatures:
            for name, parameter in signature.parameters.items():
                if parameter.kind is not parameter.VAR_KEYWORD and name not in exclude:
                    parameters.setdefault(name, parameter)
        command.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
        return command

    return extend_signature


def get_provided_options(context: typer.Context, *excluded_names: str) -> dict[str, Any]:
    """Return the options that have a value, except `excluded_names` and `as_json`."""
    excluded = {"as_json", *excluded_names}
    return {name: value for name, value in context.params.items() if name not in excluded and value not in (None, ())}
