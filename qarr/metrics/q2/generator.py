"""Q²'s question generation model."""

from collections.abc import Sequence
from typing import Any

from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from qarr.metrics.q2.algorithm import TextPair
from qarr.metrics.q2.batched_model import BatchedModel
from qarr.models.device import DeviceConfig
from qarr.models.registry import ModelSource

_BEAM_COUNT = 5
_MAX_QUESTION_TOKENS = 64


class QuestionGenerator(BatchedModel):
    """Generates five questions for each (candidate, response), by beam search."""

    def __init__(self, source: ModelSource, prompt: str, device_config: DeviceConfig) -> None:
        super().__init__(source, AutoModelForSeq2SeqLM, "--q2-generator", device_config)
        self._prompt = prompt
        # Replaces the checkpoint's generation settings, which may be for summarization.
        self.model.generation_config = GenerationConfig(
            num_beams=_BEAM_COUNT,
            num_return_sequences=_BEAM_COUNT,
            no_repeat_ngram_size=3,
            early_stopping=True,
            max_new_tokens=_MAX_QUESTION_TOKENS,
            decoder_start_token_id=self.model.config.decoder_start_token_id,
            eos_token_id=self.tokenizer.eos_token_id,
            pad_token_id=self.tokenizer.pad_token_id,
        )

    def __call__(self, pairs: Sequence[TextPair]) -> list[list[str]]:
        rows = [(self._build_prompt(*pair),) for pair in pairs]
        return self.map_batches(rows, self._generate_batch, "generating questions")

    def _build_prompt(self, candidate: str, response: str) -> str:
        """Fill the prompt with the window of `response` that has `candidate` nearest its center."""
        prompt_length = self.count_tokens(self._prompt.format(answer=candidate, response=""))
        windows = self.split_windows(response, max(self.token_budget - prompt_length, self.token_budget // 4))
        window = min(windows, key=lambda text: (candidate not in text, abs(text.find(candidate) - len(text) / 2)))
        return self._prompt.format(answer=candidate, response=window)

    def _generate_batch(self, batch: Any) -> list[list[str]]:
        token_ids = self.model.generate(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"])
        texts = self.tokenizer.batch_decode(token_ids, skip_special_tokens=True)
        questions = [text.strip().removeprefix("question:").strip() for text in texts]
        return [questions[start : start + _BEAM_COUNT] for start in range(0, len(questions), _BEAM_COUNT)]
