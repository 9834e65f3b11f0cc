"""The Reader: the one inference path of `answer`, `evaluate` and `fewshot`."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import batched
from threading import Lock
from typing import Any

import torch

from qarr.datasets import load_examples
from qarr.errors import QarrError
from qarr.examples import Example
from qarr.inference.calibration import build_prediction, select_calibration
from qarr.inference.config import MAX_TOP_K, InferenceConfig
from qarr.inference.factory import create_predictor
from qarr.inference.optimization import load_inference_model, optimize_for_inference
from qarr.inference.predictor import SpanPredictor
from qarr.inference.queries import Query, build_collection_query, build_queries
from qarr.inference.ranking import RankedCandidate, rank_candidates
from qarr.inference.token_cache import TokenCache
from qarr.models.adapters.encoder import is_bare_encoder
from qarr.models.config import PromptConfig, QarrModelConfig
from qarr.models.coverage import UNKNOWN_TEXT, UNKNOWN_TEXT_HINT
from qarr.models.device import DeviceConfig, select_device
from qarr.models.loading import ModelLoader, open_model
from qarr.models.optimization.packed_encoder import is_packed
from qarr.models.registry import ModelSource, select_model
from qarr.models.span_head import SpanHead
from qarr.models.windows import Prompt, PromptEncoder
from qarr.predictions import Prediction
from qarr.progress import format_ids
from qarr.retrieval.collection import Context, DocumentIndex, build_document_index
from qarr.retrieval.index_cache import open_passage_index
from qarr.templates import TemplateSource
from qarr.validation import check_range, reject_unknown_keywords

log = logging.getLogger("qarr")

# Questions are sorted by length within a chunk. Larger chunks need less padding, but their answers come later.
_CHUNK_QUESTIONS = {"cpu": 256, "cuda": 4096}
_CHUNK_REQUESTS = 256
_CHUNK_CHARACTERS = 4_000_000
_MAX_WINDOWS = 16
_RETRIEVED_PASSAGES = 128  # Twice as many add at most 1 point of recall on the dev sets of papers, sleep and squad.


class Reader:
    """Answers questions with spans from the user's text. Threads may share one Reader."""

    def __init__(
        self,
        model: Any,
        prompt_encoder: PromptEncoder,
        device_config: DeviceConfig,
        inference_config: InferenceConfig,
        span_head: SpanHead | None = None,
    ) -> None:
        self.model, self.prompt_encoder = model, prompt_encoder
        self.device_config, self.inference_config = device_config, inference_config
        self.grounding = inference_config.grounding or self.config.grounding
        self.chunk_size = _CHUNK_QUESTIONS.get(device_config.device.type, _CHUNK_QUESTIONS["cpu"])
        self.predictor = create_predictor(model, prompt_encoder, device_config, inference_config, span_head)
        self.can_abstain = self.config.abstains and inference_config.decoding != "head"
        self.calibration = select_calibration(prompt_encoder, inference_config.decoding)
        self._inference_lock = Lock()  # Decoding installs hooks on the shared model.
        self._token_cache = TokenCache(prompt_encoder)
        self._index_texts = lru_cache(maxsize=1)(open_passage_index)

    @classmethod
    def from_loader(
        cls,
        loader: ModelLoader,
        device_config: DeviceConfig,
        inference_config: InferenceConfig,
        model: Any = None,
        span_head: SpanHead | None = None,
    ) -> "Reader":
        """Create a reader from the saved weights, or from a trained `model`, which is converted in place."""
        if model is None:
            if is_bare_encoder(loader.adapter.hf_config):
                log.warning("%s has no trained QA head, so its answers are random until it is fine-tuned", loader.name)
            model = load_inference_model(loader, device_config)
            if inference_config.decoding in ("head", "rerank"):
                span_head = loader.load_head(loader.config.head, 0, device_config.device)
        device_config = device_config.for_inference(loader.adapter)
        if device_config.precision == "int8":
            device_config.log_once(f"Answering on {device_config}; --precision fp32 gives the exact reference")
        optimize_for_inference(model, loader.prompt_encoder, device_config)
        return cls(model, loader.prompt_encoder, device_config, inference_config, span_head)

    @classmethod
    @reject_unknown_keywords
    def load(
        cls,
        model: ModelSource | None = None,
        *,
        grounding: str | None = None,
        decoding: str | None = None,
        no_answer_threshold: float | None = None,
        max_windows: int | None = None,
        template: TemplateSource | None = None,
        max_length: int | None = None,
        max_answer_tokens: int | None = None,
        device: str = "auto",
        precision: str = "auto",
    ) -> "Reader":
        """Load a model. An option that is None keeps the model's stored value.

        Args:
            model: An alias, a Hub id or a directory. None loads the default reader.
            grounding: "passage" restricts answers to spans; "free" does not.
            decoding: "expected-f1" or "argmax" for an encoder model; "generate", "head" or "rerank" for the others.
            no_answer_threshold: The answer is empty above this probability of no answer; 1 is never.
            max_windows: The maximum windows read for a question, in order of BM25 score.
            template: A template's name or file.
            max_length: The maximum tokens of one input.
            max_answer_tokens: The maximum tokens of an answer.
            device: "auto", "cpu", "cuda", "cuda:N" or "mps".
            precision: "auto", "int8", "bf16" or "fp32".

        Raises:
            QarrError: The model can't be loaded, or an option is invalid.
        """
        inference_config = InferenceConfig(grounding, 0.0, decoding, no_answer_threshold, max_windows)
        device_config = select_device(device, precision)
        model = select_model(model)
        loader = open_model(model, PromptConfig(template, None, max_length, max_answer_tokens))
        loader.prompt_encoder.hard_answer_limit |= max_answer_tokens is not None
        return cls.from_loader(loader, device_config, inference_config)

    @property
    def config(self) -> QarrModelConfig:
        return self.prompt_encoder.config

    @reject_unknown_keywords
    def answer(self, question: str, context: Context, *, top_k: int = 1, min_confidence: float = 0.0) -> Prediction:
        """Answer one question.

        Args:
            question: The question.
            context: A text, a `Path` of a file or directory, a `Document`, a list of those, a mapping from document
                names to texts, or a result of `index_documents`. A `str` is always text.
            top_k: The maximum number of `candidates` in the result.
            min_confidence: The answer is empty below this confidence.

        Raises:
            QarrError: The question or all texts are blank, or the model's vocabulary lacks their script.
        """
        return self.answer_batch([(question, context)], top_k=top_k, min_confidence=min_confidence)[0]

    @reject_unknown_keywords
    def answer_batch(
        self, requests: Sequence[tuple[str, Context]], *, top_k: int = 1, min_confidence: float = 0.0
    ) -> list[Prediction]:
        """Return what `answer` returns for each `(question, context)` pair, tokenizing each distinct text once.

        On a GPU, requests share batches, so the results are equal only up to floating-point rounding.

        Raises:
            QarrError: Any request is invalid. `validate_request` checks one.
        """
        check_range("top_k", top_k, 1, MAX_TOP_K)
        check_range("min_confidence", min_confidence, 0, 1)
        requests = list(requests)
        if not all(isinstance(request, list | tuple) and len(request) == 2 for request in requests):
            raise QarrError("Each of requests must be a (question, context) pair.")
        prompts = [self._build_prompt(question) for question, _ in requests]
        predictions: dict[int, Prediction] = {}
        for chunk in self._split_requests([context for _, context in requests]):
            queries = []
            for request_index, index in chunk:
                query, unreadable_names = self._build_query(prompts[request_index], index)
                queries.append(query)
                if unreadable_names:
                    log.warning("Skipped %s: %s", format_ids(sorted(map(str, unreadable_names))), UNKNOWN_TEXT)
            for (request_index, index), prediction in zip(chunk, self.predict_batch(queries, top_k), strict=True):
                predictions[request_index] = _add_pages(prediction, index).apply_min_confidence(min_confidence)
        return [predictions[request_index] for request_index in range(len(requests))]

    def validate_request(self, question: str, context: Context) -> None:
        """Raise the QarrError that `answer` would raise for these arguments, without running the model."""
        self._build_query(self._build_prompt(question), self.index_documents(context))

    def index_documents(self, documents: Context) -> DocumentIndex:
        """Load and validate `documents`, and index them if they are a large collection. The result is a `context`."""
        return build_document_index(documents, self._index_texts)

    @reject_unknown_keywords
    def answer_all(self, data: Any, *, top_k: int = 1, min_confidence: float = 0.0) -> Iterator[Prediction]:
        """Yield a prediction for each question of `data`, which is any source of `load_examples`, in order."""
        check_range("top_k", top_k, 1, MAX_TOP_K)
        check_range("min_confidence", min_confidence, 0, 1)
        return (
            prediction.apply_min_confidence(min_confidence)
            for chunk in _split_chunks(load_examples(data, default_split="dev", every_row=True), self.chunk_size)
            for prediction in self.predict_batch(build_queries(self.prompt_encoder, chunk), top_k)
        )

    def predict_batch(self, queries: Sequence[Query], top_k: int = 1) -> list[Prediction]:
        """Answer questions that are already tokenized."""
        config = self.inference_config
        threshold = config.no_answer_threshold
        threshold = self.calibration.no_answer_threshold if threshold is None else threshold
        predictions = [
            build_prediction(query, ranking, self.calibration, threshold, can_abstain=self.can_abstain)
            for query, ranking in zip(queries, self.rank_candidates(queries, top_k), strict=True)
        ]
        return [prediction.apply_min_confidence(config.min_confidence) for prediction in predictions]

    def rank_candidates(
        self, queries: Sequence[Query], top_k: int = 1, predictor: SpanPredictor | None = None
    ) -> list[list[RankedCandidate]]:
        # A model that abstains scores every window of an unrelated text low, so no window could be skipped.
        max_windows = self.inference_config.max_windows or (_MAX_WINDOWS if self.can_abstain else None)
        with self._inference_lock, torch.inference_mode(), self.device_config.autocast():
            return rank_candidates(queries, predictor or self.predictor, top_k, max_windows)

    def _build_prompt(self, question: str) -> Prompt:
        if not isinstance(question, str):
            raise QarrError(
                f"question must be a string, not {type(question).__name__}. "
                "For several, use answer_all or answer_batch."
            )
        if not question.strip():
            raise QarrError("The question is blank.")
        return self.prompt_encoder.build_prompt(question)

    def _build_query(self, prompt: Prompt, index: DocumentIndex) -> tuple[Query, set[str | None]]:
        passage_count = max(self.inference_config.max_windows or 0, _RETRIEVED_PASSAGES)
        query, unreadable_names = build_collection_query(self._token_cache, prompt, index, passage_count)
        if unreadable_names and not query.windows:
            raise QarrError(f"Cannot read the question or its context: {UNKNOWN_TEXT}. {UNKNOWN_TEXT_HINT}")
        return query, unreadable_names

    def _split_requests(self, contexts: Sequence[Context]) -> Iterator[list[tuple[int, DocumentIndex]]]:
        """Yield chunks of request indexes with their documents. Equal contexts are adjacent, and so hit the cache."""
        distinct_contexts = {id(context): context for context in contexts}
        indexes = {key: self.index_documents(context) for key, context in distinct_contexts.items()}
        groups: dict[tuple[str, ...], list[tuple[int, DocumentIndex]]] = {}
        for request_index, context in enumerate(contexts):
            groups.setdefault(indexes[id(context)].texts, []).append((request_index, indexes[id(context)]))
        # Padding changes floating-point rounding, which int8 amplifies, so padded requests share no batch on a CPU.
        chunk_size = 1 if self.device_config.device.type == "cpu" and not is_packed(self.model) else _CHUNK_REQUESTS
        chunk: list[tuple[int, DocumentIndex]] = []
        character_count = 0
        for texts, group in groups.items():
            character_count += sum(map(len, texts))
            chunk += group
            if character_count >= _CHUNK_CHARACTERS:
                yield from map(list, batched(chunk, chunk_size))
                chunk, character_count = [], 0
        yield from map(list, batched(chunk, chunk_size))


def _add_pages(prediction: Prediction, index: DocumentIndex) -> Prediction:
    candidates = [
        item if item.start is None else replace(item, page=index.documents[item.document].get_page(item.start))
        for item in prediction.candidates
    ]
    return replace(prediction, candidates=tuple(candidates))


def _split_chunks(examples: Iterable[Example], chunk_size: int) -> Iterator[list[Example]]:
    chunk: list[Example] = []
    character_count = 0
    for example in examples:
        character_count += 0 if chunk and chunk[-1].context == example.context else len(example.context)
        chunk.append(example)
        if len(chunk) == chunk_size or character_count >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, character_count = [], 0
    if chunk:
        yield chunk
