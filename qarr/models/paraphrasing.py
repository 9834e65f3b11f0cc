"""The models of `augment --paraphrase`: a seq2seq generator and a sentence encoder."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, GenerationConfig

from qarr.errors import QarrError
from qarr.models.device import DeviceConfig
from qarr.models.pretrained import is_offline, load_pretrained, load_tokenizer, suppress_output
from qarr.models.validation import CONFIG_FILES, translate_load_errors

_GENERATOR_OPTION, _ENCODER_OPTION = "--paraphrase-generator", "--paraphrase-encoder"
_TEMPERATURE, _TOP_K = 0.7, 20
_MAX_INPUT_TOKENS = 256
_EXTRA_OUTPUT_TOKENS = 10  # Beyond the length of the batch's longest question.


class ParaphraseGenerator:
    """Samples paraphrases from the seq2seq model `name`. `prompt` contains "{question}"."""

    def __init__(self, name: str, prompt: str, device_config: DeviceConfig) -> None:
        self._model, self._tokenizer = _load_model(AutoModelForSeq2SeqLM, name, _GENERATOR_OPTION, device_config)
        self._prompt, self._device_config = prompt, device_config
        # Replaces the checkpoint's generation settings, which may be for summarization.
        self._model.generation_config = GenerationConfig(
            do_sample=True,
            temperature=_TEMPERATURE,
            top_k=_TOP_K,
            decoder_start_token_id=self._model.config.decoder_start_token_id,
            eos_token_id=self._tokenizer.eos_token_id,
            pad_token_id=self._tokenizer.pad_token_id,
        )

    def sample_paraphrases(self, questions: Sequence[str], sample_count: int, seed: int) -> list[list[str]]:
        """Return `sample_count` samples for each question. A sample that reaches the token limit is empty."""
        device, tokenizer = self._device_config.device, self._tokenizer
        batch = _tokenize_texts(tokenizer, [self._prompt.replace("{question}", text) for text in questions]).to(device)
        question_ids = _tokenize_texts(tokenizer, questions)["input_ids"].to(device)
        first_index = int(question_ids[0, 0].item() == tokenizer.bos_token_id)  # BART generates <s> first.
        first_ids = question_ids[:, first_index].repeat_interleave(sample_count)
        constrained_rows = torch.arange(1, len(first_ids), 2, device=device)

        def mask_first_token(token_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            """Unconstrained samples are often copies, so odd rows cannot start with their question's first token."""
            if token_ids.shape[1] == first_index + 1:
                scores[constrained_rows, first_ids[constrained_rows]] = -torch.inf
            return scores

        rng_context = torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type)
        with rng_context, torch.inference_mode(), self._device_config.autocast(), suppress_output():
            torch.manual_seed(seed)
            output_ids = self._model.generate(
                input_ids=batch["input_ids"],
                attention_mask=batch["attention_mask"],
                num_return_sequences=sample_count,
                max_new_tokens=question_ids.shape[1] + _EXTRA_OUTPUT_TOKENS,
                logits_processor=[mask_first_token],
            )
        is_finished = (output_ids[:, 1:] == tokenizer.eos_token_id).any(dim=1).tolist()
        texts = tokenizer.batch_decode(output_ids, skip_special_tokens=True)
        samples = [text.strip() if is_finished[index] else "" for index, text in enumerate(texts)]
        return [samples[start : start + sample_count] for start in range(0, len(samples), sample_count)]


class SentenceEncoder:
    """Embeds a text as the mean of the last hidden states of the encoder `name`."""

    def __init__(self, name: str, device_config: DeviceConfig) -> None:
        self._model, self._tokenizer = _load_model(AutoModel, name, _ENCODER_OPTION, device_config)
        self._device_config = device_config

    def compute_similarities(self, question: str, texts: Sequence[str]) -> list[float]:
        """Return the cosine similarity of each of `texts` to `question`."""
        batch = _tokenize_texts(self._tokenizer, [question, *texts]).to(self._device_config.device)
        with torch.inference_mode(), self._device_config.autocast():
            states = self._model(**batch).last_hidden_state.float()
        sums = (states * batch["attention_mask"][..., None]).sum(dim=1)  # The cosine of sums equals that of means.
        return torch.cosine_similarity(sums[:1], sums[1:]).tolist()


def check_architectures(generator_name: str, encoder_name: str) -> None:
    """Raise QarrError unless only the generator is a seq2seq model. No weights are read."""
    for name, option in ((generator_name, _GENERATOR_OPTION), (encoder_name, _ENCODER_OPTION)):
        with translate_load_errors(name, CONFIG_FILES, option), suppress_output():
            config = AutoConfig.from_pretrained(name, local_files_only=is_offline(name))
        if config.is_encoder_decoder != (option == _GENERATOR_OPTION):
            expected = "an encoder-only model" if config.is_encoder_decoder else "a seq2seq model"
            raise QarrError(f"{option} must be {expected}, but {name} is a {config.model_type} model.")


def _load_model(auto_class: Any, name: str, option: str, device_config: DeviceConfig) -> tuple[Any, Any]:
    """Return the model and its tokenizer. Errors refer to `option`."""
    is_local = is_offline(name)
    dtype = torch.bfloat16 if device_config.precision == "bf16" else torch.float32
    model, missing_keys = load_pretrained(auto_class, name, dtype, is_local, option)
    if missing_keys := [key for key in missing_keys if not key.startswith("pooler.")]:  # Mean pooling skips it.
        raise QarrError(f"{name} cannot be the {option}: its weights lack {missing_keys[0]}.")
    tokenizer = load_tokenizer(name, is_local, option)
    if tokenizer.pad_token_id is None:
        raise QarrError(f"{name} cannot be the {option}: its tokenizer has no padding token.")
    tokenizer.padding_side = "right"
    return model.to(device_config.device).eval(), tokenizer


def _tokenize_texts(tokenizer: Any, texts: Sequence[str]) -> Any:
    max_length = min(tokenizer.model_max_length, _MAX_INPUT_TOKENS)
    return tokenizer(list(texts), padding=True, truncation=True, max_length=max_length, return_tensors="pt")
