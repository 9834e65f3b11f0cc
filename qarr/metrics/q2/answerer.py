"""Q²'s extractive question answering model."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched

from qarr.errors import QarrError
from qarr.inference.config import InferenceConfig
from qarr.inference.queries import Query, RetrievedWindow
from qarr.inference.reader import Reader
from qarr.metrics.q2.algorithm import TextPair
from qarr.metrics.q2.batched_model import MAX_LENGTH
from qarr.models.adapters.encoder import has_qa_head
from qarr.models.coverage import is_readable
from qarr.models.device import DeviceConfig
from qarr.models.loading import open_model
from qarr.models.registry import ModelSource
from qarr.progress import ProgressLogger

_OPTION = "--q2-answerer"
_CHUNK_SIZE = 64  # The pairs between two progress updates.


class Answerer:
    """Extracts the answer of each (question, text), or "" if the null answer scores higher."""

    def __init__(self, source: ModelSource, device_config: DeviceConfig) -> None:
        inference_config = InferenceConfig(decoding="argmax", max_windows=sys.maxsize)
        try:
            loader = open_model(source, option=_OPTION)
            if not has_qa_head(loader.adapter.hf_config):
                raise QarrError(f"{loader.name} was not trained for this task: it has no question answering head.")
            length = min(loader.config.max_length, MAX_LENGTH)
            config = replace(loader.config, max_length=length, max_answer_tokens=length, abstains=True)
            # The signature of a score names one precision for all of Q²'s models, and the others have no int8.
            device_config = replace(device_config, int8=False)
            self.reader = Reader.from_loader(loader.with_config(config), device_config, inference_config)
        except QarrError as error:
            raise error.add_location(_OPTION) from None

    def __call__(self, pairs: Sequence[TextPair]) -> list[str]:
        answers: list[str] = []
        progress = ProgressLogger(len(pairs))
        progress.record_progress(0)
        for chunk in batched(pairs, _CHUNK_SIZE):
            answers += [item.answer for item in self.reader.predict_batch([self._build_query(*pair) for pair in chunk])]
            progress.record_progress(len(chunk), f"Q²: answering questions, {len(answers):,} of {len(pairs):,}")
        return answers

    def _build_query(self, question: str, text: str) -> Query:
        """Truncate `question` to half of the input, and give every readable window of `text` the same prior."""
        encoder = self.reader.prompt_encoder
        tokenized = encoder.tokenize_passages([question, text])
        if len(tokenized[question].ids) > (token_limit := encoder.config.max_length // 2):
            question = tokenized[question].get_span(0, token_limit).text
        windows = encoder.split_windows(encoder.build_prompt(question), tokenized[text])
        return Query("", [RetrievedWindow(window, None, 0.0) for window in windows if is_readable(encoder, window)])
