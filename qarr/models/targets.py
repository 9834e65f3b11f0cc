"""Decoder targets: the token ids of an answer, and of the template's text around it."""

from functools import lru_cache
from typing import cast

from qarr.errors import QarrError
from qarr.models.adapters.generative import GenerativeAdapter, TargetAffixes
from qarr.models.windows import PromptEncoder, get_trailing_space


class TargetEncoder:
    """The output side of a generative model's `PromptEncoder`."""

    def __init__(self, prompt_encoder: PromptEncoder) -> None:
        self.adapter = cast(GenerativeAdapter, prompt_encoder.adapter)
        self.config, self.tokenizer = prompt_encoder.config, prompt_encoder.tokenizer
        self.hard_answer_limit = prompt_encoder.hard_answer_limit
        self._target_prefix = " " if self.adapter.is_decoder_only else ""  # The target continues the input's text.
        self._answer_prefix = get_trailing_space(self._target_prefix + self.config.template.split_target("?")[0])
        self.separator_ids = self.tokenizer.encode_text(self.config.template.separator.rstrip())
        self.unanswerable_ids = self.encode_answer(self.config.template.unanswerable)
        self.get_affixes = lru_cache(maxsize=4096)(self._build_affixes)

    def encode_answer(self, text: str) -> list[int]:
        """Return the ids of an answer that can't be copied from its passage's tokens."""
        return self.tokenizer.encode_text(self._answer_prefix + text)

    def get_answer_token_budget(self, affixes: TargetAffixes) -> int:
        """Return the number of decoder positions that `affixes` leave for the answer."""
        return self.adapter.max_target_length - len(affixes.prefix_ids) - len(affixes.suffix_ids) - 1

    def _build_affixes(self, question: str) -> TargetAffixes:
        prefix, suffix = self.config.template.split_target(question)
        ids = [self.tokenizer.encode_text(text.rstrip()) for text in (self._target_prefix + prefix, suffix)]
        affixes = self.adapter.build_affixes(ids[0], ids[1], self.config.objective, self.config.template.has_mask)
        if self.get_answer_token_budget(affixes) < 1:
            raise QarrError(f"The question {question[:60]!r} leaves no decoder position for an answer. Shorten it.")
        return affixes
