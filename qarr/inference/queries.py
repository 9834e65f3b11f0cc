"""Queries: the windows that may answer a question, with their retrieval priors."""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scipy.special import logsumexp

from qarr.errors import QarrError
from qarr.examples import Example
from qarr.inference.token_cache import TokenCache, TokenizedDocument
from qarr.models.coverage import UNKNOWN_TEXT, is_readable
from qarr.models.tokenization import TokenizedText
from qarr.models.windows import Prompt, PromptEncoder, Window
from qarr.progress import format_ids
from qarr.retrieval.bm25 import count_terms, score_term_counts
from qarr.retrieval.collection import DocumentIndex
from qarr.retrieval.index import PassageIndex

log = logging.getLogger("qarr")

_PRIOR_WEIGHT = 0.5
_LOOKAHEAD_CHARACTERS = 64  # Tokens past a retrieved passage let a predictor detect an answer that the passage cuts.


@dataclass(frozen=True, slots=True)
class RetrievedWindow:
    window: Window
    document: str | None
    log_prior: float  # 0 for the window that matches the question best, and negative for the others.


@dataclass(frozen=True, slots=True)
class Query:
    """A tokenized question with its windows, in descending order of prior."""

    id: str
    windows: list[RetrievedWindow]
    omitted_log_prior: float = -math.inf  # The log of the summed priors of the passages that were not retrieved.

    @property
    def total_log_prior(self) -> float:
        """The log of the summed priors of the whole collection."""
        return float(logsumexp([*(source.log_prior for source in self.windows), self.omitted_log_prior]))


def build_query(
    id_: str, windows: Sequence[tuple[str | None, Window]], term_counts: Sequence[Counter[str]] = ()
) -> Query:
    """`windows` pairs each window with the name of its document. `term_counts` is computed if it is empty."""
    scores = [0.0] * len(windows)
    if len(windows) > 1:
        term_counts = term_counts or [count_terms(window.text) for _, window in windows]
        scores = score_term_counts(windows[0][1].prompt.question, term_counts)
    return Query(id_, _assign_priors(windows, scores))


def build_queries(prompt_encoder: PromptEncoder, examples: Sequence[Example]) -> list[Query]:
    """Return a query for each example. One that the vocabulary cannot represent has no windows, and so no answer."""
    documents = TokenCache(prompt_encoder).tokenize_texts(example.context for example in examples)
    queries, unreadable_ids = [], []
    for example in examples:
        try:
            prompt = prompt_encoder.build_prompt(example.question)
        except QarrError as error:
            raise error.add_location(f"Question {example.id}") from None
        query, unreadable_names = _score_windows(prompt_encoder, prompt, {None: documents[example.context]})
        queries.append(replace(query, id=example.id))
        if unreadable_names:
            unreadable_ids.append(example.id)
    if unreadable_ids:
        log.warning("No answer, because %s (%d): %s", UNKNOWN_TEXT, len(unreadable_ids), format_ids(unreadable_ids))
    return queries


def build_collection_query(
    cache: TokenCache, prompt: Prompt, index: DocumentIndex, passage_count: int
) -> tuple[Query, set[str | None]]:
    """Return the query, and the names of the documents that it omits because the vocabulary lacks their script.

    The query has all windows of `index`, or those of the `passage_count` best passages if it has a passage index.
    """
    if index.passage_index:
        return _retrieve_windows(cache, prompt, index, index.passage_index, passage_count)
    tokenized = cache.tokenize_texts(index.texts)
    documents = {name: tokenized[document.text] for name, document in index.documents.items()}
    return _score_windows(cache.prompt_encoder, prompt, documents)


def _score_windows(
    encoder: PromptEncoder, prompt: Prompt, documents: Mapping[str | None, TokenizedDocument]
) -> tuple[Query, set[str | None]]:
    windows: list[tuple[str | None, Window]] = []
    term_counts, unreadable_names = [], set()
    for name, document in documents.items():
        document_windows = encoder.split_windows(prompt, document.tokens)
        indexes = [index for index, window in enumerate(document_windows) if is_readable(encoder, window)]
        windows += [(name, document_windows[index]) for index in indexes]
        if document_windows and not indexes:
            unreadable_names.add(name)
        elif indexes and (len(documents) > 1 or len(indexes) > 1):
            document_counts = document.count_window_terms(document_windows)
            term_counts += [document_counts[index] for index in indexes]
    return build_query("1", windows, term_counts), unreadable_names


def _retrieve_windows(
    cache: TokenCache, prompt: Prompt, index: DocumentIndex, passage_index: PassageIndex, passage_count: int
) -> tuple[Query, set[str | None]]:
    encoder, names = cache.prompt_encoder, list(index.documents)
    passages, scores = passage_index.search_passages(prompt.question, passage_count)
    texts = [index.texts[passage.text_index] for passage in passages]
    excerpts = [text[item.start : item.end + _LOOKAHEAD_CHARACTERS] for item, text in zip(passages, texts, strict=True)]
    tokenized = cache.tokenize_texts(excerpts)
    windows, window_scores = [], []
    for passage, text, excerpt, score in zip(passages, texts, excerpts, scores, strict=False):
        ids, offsets = tokenized[excerpt].tokens.ids, tokenized[excerpt].tokens.offsets
        tokens = TokenizedText(text, ids, [(passage.start + start, passage.start + end) for start, end in offsets])
        token_count = tokens.get_token_range(passage.start, passage.end).stop
        for window in encoder.split_windows(prompt, replace(tokens, ids=ids[:token_count])):
            if is_readable(encoder, window):
                windows.append((names[passage.text_index], replace(window, passage=tokens)))
                window_scores.append(float(score))
    unreadable_names = {names[passage.text_index] for passage in passages} - {name for name, _ in windows}
    omitted_priors = _PRIOR_WEIGHT * (scores[len(passages) :] - max(window_scores, default=0.0))
    return Query("1", _assign_priors(windows, window_scores), float(logsumexp(omitted_priors))), unreadable_names


def _assign_priors(windows: Sequence[tuple[str | None, Window]], scores: Sequence[float]) -> list[RetrievedWindow]:
    max_score = max(scores, default=0.0)
    retrieved = [
        RetrievedWindow(window, document, _PRIOR_WEIGHT * (score - max_score))
        for (document, window), score in zip(windows, scores, strict=True)
    ]
    return sorted(retrieved, key=lambda item: -item.log_prior)
