"""The model that a grid's model was trained from, which the base row and the control grid evaluate."""

from dataclasses import dataclass, replace
from pathlib import Path

from qarr.errors import QarrError
from qarr.experiments.trial import Trial
from qarr.models.config import PromptConfig, QarrModelConfig
from qarr.models.loading import ModelLoader, open_model
from qarr.models.registry import ALIASES, ModelSource
from qarr.runs.records import BASE_DIRECTORY


@dataclass(frozen=True)
class BaseTrial:
    """`loader` is None if the base model could not be opened, and `error` then holds the reason."""

    model_name: str
    trial: Trial
    loader: ModelLoader | None = None
    error: str = ""


def plan_base_trial(loader: ModelLoader, zero_shot_trial: Trial) -> BaseTrial:
    """Plan `zero_shot_trial` for the base of `loader`, with its default template and the user's token limits."""
    source, trial = _get_base_source(loader), replace(zero_shot_trial, name=BASE_DIRECTORY)
    try:
        base_loader = open_model(source, replace(loader.prompt_config, template=None, objective=None))
    except QarrError as error:
        return BaseTrial(str(source), trial, error=str(error))
    if base_loader.config.history:
        return BaseTrial(str(source), trial, error="That path now holds a trained model.")
    return BaseTrial(base_loader.name, trial, base_loader)


def open_control_model(loader: ModelLoader) -> ModelLoader:
    """Open the base of `loader` with the template, objective and token limits of `loader`."""
    if not loader.config.history:
        raise QarrError(
            f"--control compares a model with its base, and {loader.name} has had no second round. "
            "Pass the output of `qarr pretrain` as --model, or omit --control."
        )
    try:
        return open_model(_get_base_source(loader), extract_prompt_config(loader.config))
    except QarrError as error:
        raise QarrError(
            f"--control needs {loader.config.base}, the base of {loader.name}, which is missing or invalid. {error}"
        ) from None


def extract_prompt_config(config: QarrModelConfig) -> PromptConfig:
    return PromptConfig(config.template, config.objective, config.max_length, config.max_answer_tokens)


def _get_base_source(loader: ModelLoader) -> ModelSource:
    """Return the model that `loader` was trained from, or its own name if qarr has not trained it."""
    name = loader.config.base if loader.config.history else loader.name
    return Path(name) if name in ALIASES else name  # Aliases are stored resolved, so this name is a directory.
