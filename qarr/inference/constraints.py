"""Decoding constraints: the tokens that may come next in one row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Protocol

from qarr.examples import Span
from qarr.models.targets import TargetEncoder
from qarr.models.windows import Window
from qarr.text.boundaries import has_content

# The token ranges of the finished spans, that of the current span (None between spans), and ids that must come next.
type _State = tuple[tuple[range, ...], range | None, tuple[int, ...]]


class Constraint(Protocol):
    def get_allowed_ids(self) -> list[int]: ...

    def accept_token(self, token_id: int) -> None: ...


class SequenceConstraint:
    """Allows exactly one sequence of ids, so that decoding returns its log-probability."""

    def __init__(self, ids: list[int]) -> None:
        self._pending_ids = ids[::-1]

    def get_allowed_ids(self) -> list[int]:
        return self._pending_ids[-1:]

    def accept_token(self, token_id: int) -> None:
        self._pending_ids.pop()


class SpanConstraint:
    """Allows a span of the window or a list of spans; with `excluded`, one span outside those.

    It is a nondeterministic automaton, because a token such as a period may be the passage's or the template's.
    """

    def __init__(self, target_encoder: TargetEncoder, window: Window, excluded: Sequence[Span] = ()) -> None:
        self._window, passage = window, window.passage
        ranges = [passage.get_token_range(span.start or 0, span.end or 0) for span in excluded]
        self._end_indexes = {window.end_index, *(index for indexes in ranges for index in indexes)}
        self.start_indexes = self._list_start_indexes()
        self._terminators = [target_encoder.get_affixes(window.prompt.question).suffix_ids]
        self._terminators += [target_encoder.separator_ids] if target_encoder.config.lists and not excluded else []
        self._states: list[_State] = [((), None, ())]
        self._transitions: dict[int, list[_State]] = {}

    def get_allowed_ids(self) -> list[int]:
        self._transitions = defaultdict(list)
        for state in self._states:
            for token_id, next_state in self._list_transitions(*state):
                self._transitions[token_id].append(next_state)
        return list(self._transitions)

    def accept_token(self, token_id: int) -> None:
        # States that differ only in the occurrence of a finished span are merged, or lists would multiply them.
        self._states = list({state[1:]: state for state in reversed(self._transitions[token_id])}.values())[::-1]

    def get_spans(self) -> list[Span]:
        """Return the spans copied so far, which are the answer if the token limit truncated it."""
        finished, current, _ = self._states[0]
        spans = [self._window.passage.get_span(tokens.start, tokens.stop) for tokens in (*finished, current) if tokens]
        return [span for span in spans if has_content(span.text)]

    def _list_start_indexes(self) -> list[int]:
        """Return the word boundaries from which a span with content can be copied."""
        passage, starts, has_following_content = self._window.passage, [], False
        for index in reversed(range(self._window.start_index, self._window.end_index)):
            has_following_content = index not in self._end_indexes and (
                has_following_content or has_content(passage.get_span(index, index + 1).text)
            )
            if has_following_content and passage.is_boundary(index):
                starts.append(index)
        return starts[::-1]

    def _list_transitions(
        self, finished: tuple[range, ...], current: range | None, pending_ids: tuple[int, ...]
    ) -> Iterator[tuple[int, _State]]:
        window, passage = self._window, self._window.passage
        if pending_ids:
            yield pending_ids[0], (finished, None, pending_ids[1:])
        elif current is None:
            for index in self.start_indexes or [window.start_index]:
                yield passage.ids[index], (finished, range(index, index + 1), ())
        else:
            if current.stop not in self._end_indexes:
                yield passage.ids[current.stop], (finished, range(current.start, current.stop + 1), ())
            text = passage.get_span(current.start, current.stop).text
            if (has_content(text) and passage.is_boundary(current.stop)) or current.stop in self._end_indexes:
                for ids in self._terminators:
                    yield ids[0], ((*finished, current), None, tuple(ids[1:]))
