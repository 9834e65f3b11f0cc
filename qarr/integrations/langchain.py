"""A LangChain runnable that answers a question from retrieved documents."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

try:
    from langchain_core.documents import Document
    from langchain_core.runnables import Runnable, RunnableConfig
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{__name__} needs the langchain extra. In qarr's checkout, run: pip install '.[langchain]'", name=error.name
    ) from error

from qarr.errors import QarrError
from qarr.inference.config import MAX_TOP_K
from qarr.inference.reader import Reader
from qarr.predictions import Prediction
from qarr.validation import check_range

_EMPTY_CONTEXT_PREDICTION = Prediction("1", (), 0.0, no_answer_probability=1.0)


class ReaderInput(TypedDict):
    question: str
    context: str | Document | Sequence[str | Document]


class QarrRunnable(Runnable[ReaderInput, dict[str, Any]]):
    """Returns the keys of `qarr answer --json`, where each `document` is a LangChain `Document` or None."""

    def __init__(self, reader: Reader, *, top_k: int = 1) -> None:
        """`top_k` is the maximum number of `candidates` in a result."""
        if not isinstance(reader, Reader):
            raise QarrError(f"reader must be a Reader, not {type(reader).__name__}. Pass qarr.Reader.load(model).")
        check_range("top_k", top_k, 1, MAX_TOP_K)
        self.reader, self.top_k = reader, top_k

    def invoke(self, input: ReaderInput, config: RunnableConfig | None = None, **kwargs: Any) -> dict[str, Any]:
        return self.batch([input], config)[0]

    def batch(
        self,
        inputs: list[ReaderInput],
        config: RunnableConfig | list[RunnableConfig] | None = None,
        *,
        return_exceptions: bool = False,
        **kwargs: Any,
    ) -> list[dict[str, Any]]:
        """Answer `inputs` with `Reader.answer_batch`. The inherited method would run them one by one, in threads."""
        return self._batch_with_config(
            self._answer_or_isolate_errors, inputs, config, return_exceptions=return_exceptions
        )

    def _answer_or_isolate_errors(self, inputs: list[ReaderInput]) -> list[Exception | dict[str, Any]]:
        """Return each invalid input's error in place of its result, so that it does not fail the other inputs."""
        try:
            return [*self._answer_inputs(inputs)]
        except QarrError as error:
            if len(inputs) == 1:
                return [error]
        return [self._answer_or_isolate_errors([item])[0] for item in inputs]

    def _answer_inputs(self, inputs: list[ReaderInput]) -> list[dict[str, Any]]:
        contexts = [_read_documents(item) for item in inputs]
        requests = {
            index: (item["question"], [document.page_content for document in documents])
            for index, (item, documents) in enumerate(zip(inputs, contexts, strict=True))
            if any(document.page_content.strip() for document in documents)
        }
        predictions = dict(
            zip(requests, self.reader.answer_batch(list(requests.values()), top_k=self.top_k), strict=True)
        )
        return [
            _convert_prediction(predictions.get(index, _EMPTY_CONTEXT_PREDICTION), documents)
            for index, documents in enumerate(contexts)
        ]


def _read_documents(item: ReaderInput) -> list[Document]:
    if not (isinstance(item, Mapping) and {"question", "context"} <= item.keys()):
        found = f"the keys {list(item)}" if isinstance(item, Mapping) else type(item).__name__
        raise QarrError(
            f"The input must be a mapping with question and context, got {found}. "
            'After a retriever, use {"context": retriever, "question": RunnablePassthrough()}.'
        )
    values: Sequence[Any] = item["context"] if isinstance(item["context"], list | tuple) else [item["context"]]
    if invalid_types := [type(value).__name__ for value in values if not isinstance(value, str | Document)]:
        raise QarrError(f"context must be a Document, a string or a list of them, not {invalid_types[0]}.")
    return [Document(value) if isinstance(value, str) else value for value in values]


def _convert_prediction(prediction: Prediction, documents: list[Document]) -> dict[str, Any]:
    result = prediction.to_dict()
    del result["id"]
    for record in (result, *result["candidates"]):  # The Reader names the texts of a list by index.
        record["document"] = None if record["document"] is None else documents[int(record["document"])]
    return result
