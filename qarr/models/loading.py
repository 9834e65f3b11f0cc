"""Loading and saving models. A saved model is an ordinary transformers directory with a qarr-model.json."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, GenerationConfig

from qarr.errors import QarrError
from qarr.models import validation
from qarr.models.adapters.bart import BartAdapter
from qarr.models.adapters.base import ModelAdapter
from qarr.models.adapters.encoder import EncoderAdapter, has_qa_head, is_bare_encoder
from qarr.models.adapters.led import LedAdapter
from qarr.models.adapters.llama import LlamaAdapter
from qarr.models.adapters.t5 import T5Adapter
from qarr.models.card import CardScore, write_model_card
from qarr.models.config import MODEL_CONFIG_FILE, PromptConfig, QarrModelConfig, read_model_config, write_model_config
from qarr.models.pretrained import find_model_file, is_offline, load_pretrained, load_tokenizer, suppress_output
from qarr.models.registry import ModelSource, resolve_model
from qarr.models.signatures import identify_checkpoint
from qarr.models.span_head import HEAD_FILE, SpanHead
from qarr.models.windows import PromptEncoder
from qarr.storage import RUN_FILE, TRIAL_FILE
from qarr.templates import load_template
from qarr.validation import check_choice, check_range

log = logging.getLogger("qarr")

_SAVED_BY = "qarr"  # In config.json, so that a copy or a download without qarr-model.json is noticed.
_GENERATIVE_ADAPTERS: dict[str, type[ModelAdapter]] = {
    "bart": BartAdapter,
    "led": LedAdapter,
    "t5": T5Adapter,
    "llama": LlamaAdapter,
}


@dataclass(frozen=True)
class ModelLoader:
    """A validated model whose weights are loaded only on request."""

    name: str
    prompt_encoder: PromptEncoder
    local_files_only: bool
    prompt_config: PromptConfig
    option: str = "--model"  # The command-line option that error messages name.

    @property
    def config(self) -> QarrModelConfig:
        return self.prompt_encoder.config

    @property
    def adapter(self) -> ModelAdapter:
        return self.prompt_encoder.adapter

    def with_config(self, config: QarrModelConfig) -> "ModelLoader":
        return replace(self, prompt_encoder=self.prompt_encoder.with_config(config))

    def load_model(self, device: torch.device) -> Any:
        """Return a new copy of the weights in fp32, whatever precision they were stored in."""
        with torch.random.fork_rng(devices=[]):  # A bare encoder gets the same new head on every load.
            torch.default_generator.manual_seed(0)
            model, missing_keys = load_pretrained(
                self.adapter.auto_class, self.name, torch.float32, self.local_files_only, self.option
            )
        if is_bare_encoder(self.adapter.hf_config):
            missing_keys = [key for key in missing_keys if key.startswith(f"{model.base_model_prefix}.")]
        if missing_keys:
            raise QarrError(
                f"{self.name} lacks weights that its config.json declares: "
                f"{missing_keys[0]} is not in {validation.describe_weight_files(self.name)}."
            )
        self.adapter.patch_model(model)
        return model.to(device).eval()

    def load_head(self, kind: str, seed: int, device: torch.device) -> SpanHead | None:
        """Return the saved span head if it is of this `kind`, or else a new one."""
        if kind == "none":
            return None
        torch.manual_seed(seed)
        head = SpanHead(kind, self.adapter.hf_config.hidden_size)
        if kind == self.config.head:
            with validation.translate_load_errors(self.name, [HEAD_FILE], self.option):
                head.load_state_dict(load_file(str(find_model_file(self.name, HEAD_FILE, self.local_files_only))))
            validation.check_finite_weights(self.name, HEAD_FILE, head)
        return head.to(device).eval()

    def save_model(
        self,
        model: Any,
        config: QarrModelConfig,
        directory: Path,
        head: SpanHead | None = None,
        scores: Sequence[CardScore] = (),
    ) -> None:
        """Write the weights, the tokenizer, qarr-model.json and a model card with `scores` to `directory`."""
        # A checkpoint's beams, n-gram bans and minimum length would also degrade answers in plain transformers.
        if model.can_generate():
            model.generation_config = GenerationConfig(
                decoder_start_token_id=getattr(model.config, "decoder_start_token_id", None),
                eos_token_id=self.adapter.tokenizer.eos_token_id,
                pad_token_id=self.adapter.pad_id,
            )
        model.config.saved_by = _SAVED_BY
        try:
            with suppress_output():
                model.save_pretrained(directory)
            self.adapter.tokenizer.save_pretrained(directory)
            if head is not None:
                save_file(head.state_dict(), directory / HEAD_FILE)
        except (OSError, SafetensorError) as error:
            raise QarrError(f"Could not save the model in {directory}: {error}.") from None
        for path in directory.glob("*.safetensors"):  # safetensors creates files with mode 0600, ignoring the umask.
            with suppress(OSError):  # Some file systems have no modes.
                shutil.copymode(directory / "config.json", path)
        write_model_config(config, directory)
        write_model_card(config, directory, scores)


def open_model(
    source: ModelSource, prompt_config: PromptConfig | None = None, *, option: str = "--model"
) -> ModelLoader:
    """Open an alias, Hub id or directory, and apply the overrides of `prompt_config`. Errors refer to `option`."""
    name, overrides = resolve_model(source), prompt_config or PromptConfig()
    template = None if overrides.template is None else load_template(overrides.template)
    local_files_only = is_offline(name)
    with validation.translate_load_errors(name, validation.CONFIG_FILES, option):
        hf_config = AutoConfig.from_pretrained(name, local_files_only=local_files_only)
        config = _read_stored_config(name, local_files_only)
    adapter = _get_adapter_class(name, hf_config)(hf_config, load_tokenizer(name, local_files_only, option))
    if template and isinstance(adapter, EncoderAdapter):
        if template.name != adapter.get_default_template(name):
            log.info("%s is an encoder model, so the template %s does not apply", name, template.name)
        template = None
    check_choice("objective", overrides.objective, adapter.objectives)
    check_range("max_length", overrides.max_length, 16, adapter.max_length)
    check_range("max_answer_tokens", overrides.max_answer_tokens, 1)
    if config is None:
        if getattr(hf_config, "saved_by", None) == _SAVED_BY:  # Not an error: another trainer may have saved it since.
            message = "%s was trained with qarr, but its %s was not found, so its template and calibration are not used"
            log.warning(message, name, MODEL_CONFIG_FILE)
        # The caveats of a model trained from this copy must not depend on the working directory.
        base = str(Path(name).resolve()) if identify_checkpoint(Path(name)) else name
        default_template = load_template(adapter.get_default_template(name))
        config = QarrModelConfig(
            base,
            default_template,
            adapter.objectives[0],
            adapter.max_length,
            adapter.max_answer_tokens,
            abstains=has_qa_head(hf_config),
        )
    is_hard_limit = overrides.max_answer_tokens not in (None, config.max_answer_tokens)
    values: dict[str, Any] = vars(overrides) | {"template": template}
    values = {key: value for key, value in values.items() if value is not None}
    config = replace(config, lists=config.lists or bool(template and template.lists), **values)
    prompt_encoder = PromptEncoder(adapter, config, hard_answer_limit=is_hard_limit)
    return ModelLoader(name, prompt_encoder, local_files_only, overrides, option)


def _get_adapter_class(name: str, hf_config: Any) -> type[ModelAdapter]:
    if has_qa_head(hf_config) or is_bare_encoder(hf_config):
        return EncoderAdapter
    if hf_config.model_type not in _GENERATIVE_ADAPTERS:
        raise QarrError(
            f"{name} is a {hf_config.model_type} model, and qarr works with {', '.join(_GENERATIVE_ADAPTERS)}, "
            "encoders such as BERT, and any checkpoint of AutoModelForQuestionAnswering."
        )
    return _GENERATIVE_ADAPTERS[hf_config.model_type]


def _read_stored_config(name: str, local_files_only: bool) -> QarrModelConfig | None:
    """Return None for a model that qarr did not train."""
    has_head = bool(find_model_file(name, HEAD_FILE, local_files_only))
    if path := find_model_file(name, MODEL_CONFIG_FILE, local_files_only):
        config = read_model_config(Path(path))
        if config.head != "none" and not has_head:
            raise QarrError(f"{name} was saved with a {config.head} head, and lacks {HEAD_FILE}. Copy all its files.")
        return replace(config, base=_recover_base(name, config.base))
    directory = Path(name).resolve()
    trial_files = (directory.parent / TRIAL_FILE, directory.parent.parent / RUN_FILE)
    is_trial_model = directory.name == "model" and any(path.is_file() for path in trial_files)
    if is_trial_model or has_head or find_model_file(name, RUN_FILE, local_files_only):
        raise QarrError(
            f"{name} is damaged: qarr trained it, but {MODEL_CONFIG_FILE}, which records its template and training "
            "questions, is missing. Restore that file or train the model again."
        )
    return None


def _recover_base(name: str, base: str) -> str:
    """Return `base`, or if that directory no longer exists, the published checkpoint whose weights `name` matches."""
    try:
        resolve_model(base)
    except QarrError:
        if hub_id := identify_checkpoint(Path(name)):
            log.info("The base %s of %s was not found; using %s, which its weights match", base, name, hub_id)
            return hub_id
    return base
