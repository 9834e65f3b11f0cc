"""The stopping criteria of a generated answer."""

import math

from qarr.errors import QarrError
from qarr.models.targets import TargetEncoder
from qarr.models.windows import Window

_ECHO_TOKENS = 3
_COPY_SUFFIX_TOKENS = 8  # An output is copying if this many final tokens are consecutive in its window.


def check_finite_score(score: float) -> None:
    if not math.isfinite(score):
        raise QarrError(
            "The model's logits are NaN or infinite, so its weights are probably damaged. "
            "Download, copy or train the model again."
        )


class DecoderOutput:
    """One row's answer `ids`, without the target's affixes, and the log-probability of all generated tokens."""

    def __init__(self, target_encoder: TargetEncoder, window: Window) -> None:
        self.ids: list[int] = []
        self.log_probability, self.is_truncated, self.is_finished = 0.0, False, False
        self.window, self.affixes = window, target_encoder.get_affixes(window.prompt.question)
        self._encoder = target_encoder
        self._trailer = [id_ for id_ in self.affixes.suffix_ids if id_ not in self.affixes.stop_ids]
        position_count = target_encoder.get_answer_token_budget(self.affixes)
        self._max_length = min(target_encoder.config.max_answer_tokens, position_count)
        self._max_copy_length = 0 if target_encoder.hard_answer_limit else min(len(window), position_count)
        # An untrained BART doesn't stop after filling the mask: it echoes the rest of its input.
        input_ids, mask_id = window.input_ids, target_encoder.adapter.mask_id
        remainder = input_ids[input_ids.index(mask_id) + 1 :] if mask_id in input_ids and self._trailer else []
        self._echo = remainder[: len(self._trailer) + _ECHO_TOKENS]

    def append_token(self, token_id: int, log_probability: float) -> None:
        check_finite_score(log_probability)
        self.log_probability += log_probability
        ids, self.is_finished = self.ids, True
        if token_id in self.affixes.stop_ids:
            # Llama 3 has stop tokens such as "%\n", whose text before the newline belongs to the answer.
            text, newline, _ = self._encoder.adapter.tokenizer.decode([token_id]).partition("\n")
            self.ids = self._strip_trailer(ids + self._encoder.tokenizer.encode_text(text.rstrip()) if newline else ids)
            return
        ids.append(token_id)
        if self._echo and ids[-len(self._echo) :] == self._echo:
            del ids[-len(self._echo) :]
            return
        if self._max_length < len(ids) <= self._max_copy_length and self._is_copying():
            self._max_length = len(ids)
        # The template's trailer or the echo may follow an answer of the maximum length, if the decoder has positions.
        echo_length = min(len(self._echo) - 1, self._max_copy_length - self._max_length)
        self.is_finished = self.is_truncated = len(ids) > self._max_length + max(len(self._trailer), echo_length)
        if self.is_truncated:
            del ids[self._max_length :]

    def _is_copying(self) -> bool:
        """Return whether the final tokens, after any list separator, are consecutive in the window."""
        suffix, passage_ids = self.ids[-_COPY_SUFFIX_TOKENS:], self.window.passage_ids
        separator_ids = self._encoder.separator_ids if self._encoder.config.lists else []
        suffix = suffix[max((index + 1 for index, id_ in enumerate(suffix) if id_ in separator_ids), default=0) :]
        return any(passage_ids[index : index + len(suffix)] == suffix for index in range(len(passage_ids)))

    def _strip_trailer(self, ids: list[int]) -> list[int]:
        """Remove the template's period once, so that "U.S.." becomes "U.S."."""
        if not self._trailer or not ids:
            return ids
        if ids[-len(self._trailer) :] == self._trailer:
            return ids[: -len(self._trailer)]
        # It can also be part of the answer's last token, as in `").`
        text, trailer = map(self._encoder.tokenizer.decode_ids, (ids, self._trailer))
        return self._encoder.encode_answer(text.removesuffix(trailer)) if text.endswith(trailer) else ids
