"""The Q² algorithm, independent of its models. Each model is called with all of a step's distinct inputs at once."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from qarr.metrics import squad

ENTAILMENT, NEUTRAL, CONTRADICTION = "entailment", "neutral", "contradiction"

type TextPair = tuple[str, str]

_STOP_WORD_PATTERN = re.compile(r"\b(in|our)\b")
_FALLBACK_SCORES = {ENTAILMENT: 1.0, NEUTRAL: 0.5, CONTRADICTION: 0.0}  # For a response without a valid question.


@dataclass(frozen=True)
class Q2Components:
    """The model calls that the algorithm makes. All but `is_personal_question` map a batch to a list of results."""

    extract_candidates: Callable[[Sequence[str]], list[list[str]]]  # response -> candidate answers
    is_personal_question: Callable[[str], bool]  # Whether a question is about the speakers.
    generate_questions: Callable[[Sequence[TextPair]], list[list[str]]]  # (candidate, response) -> ranked questions
    answer_questions: Callable[[Sequence[TextPair]], list[str]]  # (question, text) -> answer, or "" for none
    classify_entailment: Callable[[Sequence[TextPair]], list[str]]  # (premise, hypothesis) -> NLI label


@dataclass(frozen=True, slots=True)
class QuestionResult:
    """A question whose answer is `candidate` in the response and `knowledge_answer` in the knowledge."""

    candidate: str
    question: str
    knowledge_answer: str
    label: str | None  # The NLI label, or None if the answers match or the knowledge has none.

    @property
    def f1(self) -> float:
        return _compute_f1(self.candidate, self.knowledge_answer)

    @property
    def nli(self) -> float:
        return 1.0 if self.label == ENTAILMENT else 0.0 if self.label == CONTRADICTION else self.f1

    def to_dict(self) -> dict[str, str | None]:
        """Return the object that per-question files store."""
        return {key: getattr(self, key) for key in ("candidate", "question", "knowledge_answer", "label")}


@dataclass(frozen=True, slots=True)
class ResponseResult:
    """One response's scores, from 0 to 1."""

    f1: float
    nli: float
    questions: tuple[QuestionResult, ...] = ()


def normalize_answer(text: str) -> str:
    """Apply SQuAD's normalization, and also remove "in" and "our"."""
    return " ".join(_STOP_WORD_PATTERN.sub(" ", squad.normalize_answer(text)).split())


def score_responses(pairs: Sequence[TextPair], components: Q2Components) -> list[ResponseResult]:
    """Return the result of each (response, knowledge) pair. A blank response scores 0."""
    nonblank_pairs = [pair for pair in dict.fromkeys(pairs) if pair[0].strip()]
    questions = _generate_valid_questions([response for response, _ in nonblank_pairs], components)
    queries = ((question, knowledge) for response, knowledge in nonblank_pairs for _, question in questions[response])
    answers = _map_distinct(components.answer_questions, queries)
    rows_by_pair = {
        (response, knowledge): [
            (text, question, answers[question, knowledge]) for text, question in questions[response]
        ]
        for response, knowledge in nonblank_pairs
    }
    nli_pairs = {row: pair for rows in rows_by_pair.values() for row in rows if (pair := _build_nli_pair(*row))}
    fallback_pairs = [(knowledge, response) for response, knowledge in nonblank_pairs if not questions[response]]
    labels = _map_distinct(components.classify_entailment, [*nli_pairs.values(), *fallback_pairs])

    results = {}
    for (response, knowledge), rows in rows_by_pair.items():
        items = tuple(QuestionResult(*row, labels[nli_pairs[row]] if row in nli_pairs else None) for row in rows)
        if items:
            f1, nli = fmean(item.f1 for item in items), fmean(item.nli for item in items)
        else:
            f1 = nli = _FALLBACK_SCORES[labels[knowledge, response]]
        results[response, knowledge] = ResponseResult(f1, nli, items)
    return [results.get(pair, ResponseResult(0.0, 0.0)) for pair in pairs]


def _generate_valid_questions(responses: Sequence[str], components: Q2Components) -> dict[str, list[TextPair]]:
    """Return, by response, (candidate, question) for each candidate that has a valid question."""
    candidates = _map_distinct(components.extract_candidates, responses)
    keys = ((candidate, response) for response in candidates for candidate in candidates[response])
    valid_questions = _select_valid_questions(_map_distinct(components.generate_questions, keys), components)
    return {
        response: [(text, valid_questions[text, response]) for text in texts if (text, response) in valid_questions]
        for response, texts in candidates.items()
    }


def _select_valid_questions(questions: Mapping[TextPair, list[str]], components: Q2Components) -> dict[TextPair, str]:
    """Return, for each (candidate, response), the first question whose answer in the response is the candidate.

    Each iteration tests one question per key, so a question is answered only if the previous one was invalid.
    """
    pending = {
        key: (question for question in ranked if question.strip() and not components.is_personal_question(question))
        for key, ranked in questions.items()
    }
    answers: dict[TextPair, str] = {}
    valid_questions = {}
    while batch := {key: question for key, iterator in pending.items() if (question := next(iterator, None))}:
        queries = [(question, response) for (_, response), question in batch.items()]
        answers |= _map_distinct(components.answer_questions, (query for query in queries if query not in answers))
        for (candidate, response), question in batch.items():
            answer = answers[question, response]
            if answer and normalize_answer(answer) == normalize_answer(candidate):
                valid_questions[candidate, response] = question
        pending = {key: pending[key] for key in batch if key not in valid_questions}
    return valid_questions


def _build_nli_pair(candidate: str, question: str, answer: str) -> TextPair | None:
    """Return the (premise, hypothesis) that compares two different answers, or None if NLI is not needed."""
    if answer and _compute_f1(candidate, answer) < 1:
        return f"{question} {answer}.", f"{question} {candidate}."
    return None


def _compute_f1(candidate: str, answer: str) -> float:
    return squad.compute_token_f1(normalize_answer(answer), normalize_answer(candidate))


def _map_distinct[K: Hashable, V](model: Callable[[Sequence[K]], list[V]], inputs: Iterable[K]) -> dict[K, V]:
    """Call `model` once with the distinct `inputs`, and return its results by input."""
    distinct_inputs = list(dict.fromkeys(inputs))
    return dict(zip(distinct_inputs, model(distinct_inputs), strict=True)) if distinct_inputs else {}
