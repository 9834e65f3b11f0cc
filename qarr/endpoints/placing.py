"""Align a served model's answer to its passage. Only exact word matches count, so its score is unchanged."""

from qarr.examples import Example, Span
from qarr.retrieval.bm25 import count_nearby_terms, extract_terms
from qarr.text.alignment import Spacing, find_text_matches

_WRAPPING_CHARACTERS = "\"'*`"


def align_answer(text: str, example: Example, *, is_tokenized: bool = False) -> Span:
    """Return the span of `example.context` that matches `text`, ignoring case, enclosing quotes and a final period.

    If `is_tokenized`, whitespace is ignored too, so "St. John's" matches `St. John 's`.
    Without a match, the span has no offsets.
    """
    context, question_terms = example.context, set(extract_terms(example.question))
    spacings: list[Spacing] = ["words", "ignored"] if is_tokenized else ["words"]
    for candidate in (text.strip(), text.rstrip(_WRAPPING_CHARACTERS + ".").lstrip(_WRAPPING_CHARACTERS).strip()):
        for spacing in spacings:
            if matches := find_text_matches(candidate, context, spacing=spacing, normalize_unicode=False):
                start, end = max(matches, key=lambda match: count_nearby_terms(question_terms, context, *match))
                return Span(context[start:end], start, end)
    return Span(text)
