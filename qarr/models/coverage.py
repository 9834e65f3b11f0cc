"""Detecting text that a model cannot read because its vocabulary lacks the script."""

from itertools import groupby

from qarr.models.windows import PromptEncoder, Window

UNKNOWN_TEXT = "the model's vocabulary lacks most of this text"
UNKNOWN_TEXT_HINT = "Use a model whose vocabulary covers the script: BART's byte-level vocabulary covers all."

_MAX_TOLERATED_LETTERS = 7  # A name or two, as in "Łódź".
_MIN_READABLE_RUN = 24  # Consecutive letters in known words: a short sentence, as in a bilingual document.


def is_readable(prompt_encoder: PromptEncoder, window: Window) -> bool:
    """Whether the vocabulary covers enough of both the question and the passage text of `window`."""
    unknown_id, prompt = prompt_encoder.tokenizer.unknown_id, window.prompt
    texts = [prompt.question] if unknown_id in prompt.prefix_ids + prompt.suffix_ids else []
    if unknown_id in window.passage_ids:
        texts.append(window.text)
    return all(_is_covered(prompt_encoder, text) for text in texts)


def _is_covered(prompt_encoder: PromptEncoder, text: str) -> bool:
    """False if most letters are unknown or, as with T5's partial Cyrillic alphabet, are in words with unknown ones."""
    tokenizer = prompt_encoder.tokenizer
    unknown = {char for char in set(text) if char.isalpha() and tokenizer.unknown_id in tokenizer.encode_text(char)}
    run_lengths = [
        sum(map(str.isalpha, "".join(words)))
        for is_known, words in groupby(text.split(), unknown.isdisjoint)
        if is_known
    ]
    if max(run_lengths, default=0) >= _MIN_READABLE_RUN:
        return True
    letter_count, unknown_count = sum(map(str.isalpha, text)), sum(letter in unknown for letter in text)
    if unknown_count <= _MAX_TOLERATED_LETTERS:
        return 2 * unknown_count <= letter_count
    return 2 * sum(run_lengths) >= letter_count
