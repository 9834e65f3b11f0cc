"""The cache that lets a text be tokenized once for any number of questions."""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence
from threading import Lock

from qarr.models.tokenization import TokenizedText
from qarr.models.windows import PromptEncoder, Window
from qarr.retrieval.bm25 import count_terms
from qarr.retrieval.collection import MAX_UNINDEXED_CHARACTERS

_ENTRY_OVERHEAD_CHARACTERS = 20  # An entry's own objects take as much memory as the tokens of this many characters.


class TokenizedDocument:
    """A text's tokens, and the term counts of its windows."""

    def __init__(self, tokens: TokenizedText) -> None:
        self.tokens = tokens
        self._term_counts: tuple[int, list[Counter[str]]] = (0, [])

    def count_window_terms(self, windows: Sequence[Window]) -> list[Counter[str]]:
        """Count the terms of a `split_windows` result, which depends on the question only through the window size."""
        window_size, term_counts = self._term_counts
        if window_size != windows[0].end_index:
            term_counts = [count_terms(window.text) for window in windows]
            self._term_counts = windows[0].end_index, term_counts
        return term_counts


class TokenCache:
    """A thread-safe LRU cache of `max_characters` of text. It never evicts the texts of the latest call."""

    def __init__(self, prompt_encoder: PromptEncoder, max_characters: int = MAX_UNINDEXED_CHARACTERS) -> None:
        self.prompt_encoder, self._max_characters = prompt_encoder, max_characters
        self._documents: OrderedDict[str, TokenizedDocument] = OrderedDict()
        self._character_count = 0
        self._lock = Lock()

    def tokenize_texts(self, texts: Iterable[str]) -> dict[str, TokenizedDocument]:
        texts = dict.fromkeys(texts)
        with self._lock:
            if new_texts := [text for text in texts if text not in self._documents]:
                for text, tokens in self.prompt_encoder.tokenize_passages(new_texts).items():
                    self._documents[text] = TokenizedDocument(tokens)
                    self._character_count += len(text) + _ENTRY_OVERHEAD_CHARACTERS
            for text in texts:
                self._documents.move_to_end(text)
            while self._character_count > self._max_characters and len(self._documents) > len(texts):
                self._character_count -= len(self._documents.popitem(last=False)[0]) + _ENTRY_OVERHEAD_CHARACTERS
            return {text: self._documents[text] for text in texts}
