"""Tokenization that keeps character offsets and never produces a special token."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from tokenizers import Regex, Tokenizer, normalizers

from qarr.examples import Span
from qarr.text.boundaries import is_combining_mark, is_inside_word

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class TokenizedText:
    """A text with its token ids and each token's character offsets."""

    text: str
    ids: list[int]
    offsets: list[tuple[int, int]]

    def get_char_span(self, start_index: int, end_index: int) -> tuple[int, int]:
        """Return the offsets of `ids[start_index:end_index]` in `text`, without surrounding whitespace."""
        start, end = self.offsets[start_index][0], self.offsets[end_index - 1][1]
        # A normalizer that composes "e" and U+0301 reports the offsets of the "e" alone.
        while end < len(self.text) and is_combining_mark(self.text[end]):
            end += 1
        substring = self.text[start:end]
        start += len(substring) - len(substring.lstrip())
        return start, start + len(substring.strip())

    def get_span(self, start_index: int, end_index: int) -> Span:
        start, end = self.get_char_span(start_index, end_index)
        return Span(self.text[start:end], start, end)

    def get_token_range(self, start: int, end: int) -> range:
        """Return the indexes of the tokens that overlap `text[start:end]`."""
        start_index = bisect_right(self.offsets, start, key=itemgetter(1))
        return range(start_index, bisect_left(self.offsets, end, key=itemgetter(0)))

    def is_boundary(self, index: int) -> bool:
        """Return whether a span may start at token `index`, or end before it."""
        if not 0 < index < len(self.ids):
            return True
        start = self.offsets[index][0]
        return self.offsets[index - 1][1] <= start and not is_inside_word(self.text, start)


class PlainTokenizer:
    """A model's tokenizer without its special tokens, so that `</s>` in a user's text is four characters."""

    def __init__(self, tokenizer: Any, *, preserves_layout: bool = False) -> None:
        spec = json.loads(tokenizer.backend_tokenizer.to_str())
        special_ids = {token["id"] for token in spec["added_tokens"] if token["special"]}
        spec["added_tokens"] = [token for token in spec["added_tokens"] if not token["special"]]
        if spec["model"]["type"] == "Unigram":
            # T5's vocabulary also has them as ordinary pieces. A piece that contains a space never matches.
            for id_, piece in enumerate(spec["model"]["vocab"]):
                if id_ in special_ids:
                    piece[0] = f"special {id_}"
        spec.update(post_processor=None, truncation=None, padding=None)
        self._tokenizer = Tokenizer.from_str(json.dumps(spec))
        self._prompt_tokenizer = Tokenizer.from_str(json.dumps(spec)) if preserves_layout else self._tokenizer
        # Whitespace is collapsed, so that a hard-wrapped file has the tokens of an unwrapped one.
        steps = [normalizers.Replace(Regex(r"\s+"), " "), self._tokenizer.normalizer]
        self._tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
        self._decoder = tokenizer.backend_tokenizer
        self.unknown_id: int | None = tokenizer.unk_token_id

    def encode_text(self, text: str) -> list[int]:
        return self._tokenizer.encode(_SURROGATE.sub("\ufffd", text)).ids

    def decode_ids(self, ids: list[int]) -> str:
        return self._decoder.decode(ids, skip_special_tokens=True).strip()

    def tokenize_prompt(self, text: str) -> TokenizedText:
        encoding = self._prompt_tokenizer.encode(_SURROGATE.sub("\ufffd", text))
        return TokenizedText(text, encoding.ids, encoding.offsets)

    def tokenize_passages(self, texts: Iterable[str], prefix: str) -> dict[str, TokenizedText]:
        """Tokenize each distinct text as it is after `prefix`, the whitespace that precedes it in the template."""
        texts, shift = list(dict.fromkeys(texts)), len(prefix)
        encodings = self._tokenizer.encode_batch([prefix + _SURROGATE.sub("\ufffd", text).rstrip() for text in texts])
        return {
            text: TokenizedText(text, item.ids, [(max(start - shift, 0), end - shift) for start, end in item.offsets])
            for text, item in zip(texts, encodings, strict=True)
        }
