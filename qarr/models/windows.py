"""Model inputs: a question's prompt around a window of a passage."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass

from qarr.errors import QarrError
from qarr.models.adapters.base import ModelAdapter
from qarr.models.config import QarrModelConfig
from qarr.models.tokenization import PlainTokenizer, TokenizedText

_MIN_CONTEXT_TOKENS = 8
_QUESTION_PLACEHOLDER = "\uffff"  # A noncharacter, which no template contains.


@dataclass(frozen=True, slots=True)
class Prompt:
    """The input tokens before and after the passage."""

    question: str
    prefix_ids: list[int]
    suffix_ids: list[int]
    question_range: range  # Indexes into `prefix_ids + suffix_ids`.


@dataclass(frozen=True, slots=True)
class Window:
    """One model input: `prompt` around `passage.ids[start_index:end_index]`."""

    prompt: Prompt
    passage: TokenizedText
    start_index: int
    end_index: int

    def __len__(self) -> int:
        return len(self.prompt.prefix_ids) + self.end_index - self.start_index + len(self.prompt.suffix_ids)

    @property
    def passage_ids(self) -> list[int]:
        return self.passage.ids[self.start_index : self.end_index]

    @property
    def input_ids(self) -> list[int]:
        return self.prompt.prefix_ids + self.passage_ids + self.prompt.suffix_ids

    @property
    def passage_positions(self) -> range:
        return range(len(self.prompt.prefix_ids), len(self) - len(self.prompt.suffix_ids))

    @property
    def question_positions(self) -> range:
        indexes = self.prompt.question_range
        shift = 0 if indexes.start < len(self.prompt.prefix_ids) else self.end_index - self.start_index
        return range(indexes.start + shift, indexes.stop + shift)

    @property
    def char_span(self) -> tuple[int, int]:
        return self.passage.get_char_span(self.start_index, self.end_index)

    @property
    def text(self) -> str:
        return self.passage.text[slice(*self.char_span)]


class PromptEncoder:
    """A model's tokenizer, template and limits. It holds no weights, so all trials of a grid share one."""

    def __init__(self, adapter: ModelAdapter, config: QarrModelConfig, *, hard_answer_limit: bool = False) -> None:
        self.adapter, self.config, template = adapter, config, config.template
        # Whether `config.max_answer_tokens` also truncates an answer that is still copying its passage.
        # Only an explicit option sets a value below the default.
        self.hard_answer_limit = hard_answer_limit or config.max_answer_tokens < QarrModelConfig.max_answer_tokens
        self.tokenizer = PlainTokenizer(adapter.tokenizer, preserves_layout=adapter.preserves_layout)
        if template.has_mask and (adapter.mask_id is None or adapter.mask_id >= adapter.hf_config.vocab_size):
            raise QarrError(
                f"{config.base} has no usable mask token, which the template {template.name} needs. "
                "Use a template without {mask}, such as --template qase."
            )
        segments = template.split_input(_QUESTION_PLACEHOLDER)
        self._passage_prefix = get_trailing_space(next(text for text, slot in segments if slot == "context"))
        self._question_offsets = [text.find(_QUESTION_PLACEHOLDER) for text, _ in segments]

    def with_config(self, config: QarrModelConfig) -> "PromptEncoder":
        """Return a copy for the model after more training, which doesn't change the template."""
        prompt_encoder = copy(self)
        prompt_encoder.config = config
        return prompt_encoder

    def tokenize_passages(self, texts: Iterable[str]) -> dict[str, TokenizedText]:
        return self.tokenizer.tokenize_passages(texts, self._passage_prefix)

    def build_prompt(self, question: str) -> Prompt:
        adapter, question = self.adapter, " ".join(question.split())
        prefix_ids = ids = list(adapter.start_ids)
        suffix_ids: list[int] = []
        for (text, slot), start in zip(self.config.template.split_input(question), self._question_offsets, strict=True):
            segment = self.tokenizer.tokenize_prompt(text.rstrip())
            if start >= 0:
                indexes, shift = segment.get_token_range(start, start + len(question)), len(prefix_ids + suffix_ids)
                # The span head needs one key to attend to, even if the tokenizer drops the whole question.
                question_range = range(shift + indexes.start, shift + indexes.stop) or range(1)
            ids += segment.ids
            if slot == "mask" and adapter.mask_id is not None:
                ids.append(adapter.mask_id)
            elif slot == "sep":
                ids += adapter.separator_ids
            elif slot == "context":
                ids = suffix_ids
        prompt = Prompt(question, prefix_ids, suffix_ids + adapter.end_ids, question_range)
        if (budget := self.get_context_token_budget(prompt)) < _MIN_CONTEXT_TOKENS:
            raise QarrError(
                f"The question {question[:60]!r} takes {self.config.max_length - budget:,} of "
                f"{self.config.max_length:,} tokens with its template. Shorten it or raise --max-length."
            )
        return prompt

    def get_context_token_budget(self, prompt: Prompt) -> int:
        """Return `max_length` minus the token count of `prompt`."""
        return self.config.max_length - len(prompt.prefix_ids) - len(prompt.suffix_ids)

    def split_windows(self, prompt: Prompt, passage: TokenizedText) -> list[Window]:
        """Return one window if `passage` fits, or else overlapping windows of equal size that cover it."""
        length, budget = len(passage.ids), self.get_context_token_budget(prompt)
        if length <= budget:
            return [Window(prompt, passage, 0, length)] if length else []
        size = min(budget, self.adapter.window_size)
        starts = [*range(0, length - size, size - min(self.adapter.window_overlap, size // 2)), length - size]
        return [Window(prompt, passage, start, start + size) for start in starts]


def get_trailing_space(text: str) -> str:
    return " " if text[-1:].isspace() else ""
