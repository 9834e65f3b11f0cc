"""Selecting the labels to train on. In extractive data, an answer that is not in its passage is a labelling error."""

from qarr.datasets.builder import NOT_IN_PASSAGE
from qarr.errors import QarrError
from qarr.examples import DataIssue, Example, Examples
from qarr.progress import format_ids

# Compared after removing case and every character that is not a letter or digit, so "N/A" is "na" and "-" is "".
_PLACEHOLDERS = frozenset(
    {"", "na", "nan", "nil", "none", "null", "tbd", "todo", "unknown", "noanswer", "notapplicable", "unanswerable"}
)
_PLACEHOLDER_REASON = "placeholder instead of an answer (mark it in an unanswerable column, or fill it in)"
_MIN_LOCATED_FRACTION = 0.2


def select_labels(examples: Examples, *, is_augmented: bool = False) -> tuple[list[Example], list[DataIssue]]:
    """The examples to train on, and an issue for each other one. Refuses extractive data with few located answers."""
    if examples.format == "drop":
        return examples, []
    is_free_form = is_augmented or any(
        answer.kind != "span" for example in examples for answer in example.answers or ()
    )
    selected, rejections = [], []
    for example in examples:
        spans = example.answers[0].spans if example.answers else ()
        unlocated = ["".join(filter(str.isalnum, span.text.casefold())) for span in spans if span.start is None]
        if unlocated and _PLACEHOLDERS.issuperset(unlocated):
            rejections.append(DataIssue(example.id, _PLACEHOLDER_REASON))
        elif unlocated and not is_free_form:
            rejections.append(DataIssue(example.id, NOT_IN_PASSAGE))
        else:
            selected.append(example)
    unlocated_ids = [issue.id for issue in rejections if issue.reason == NOT_IN_PASSAGE]
    located_count = sum(bool(example.answers) for example in selected)
    answer_count = located_count + len(unlocated_ids)
    if located_count < _MIN_LOCATED_FRACTION * answer_count:
        raise QarrError(
            f"{examples.name}: {len(unlocated_ids):,} of {answer_count:,} answers are not in their passages "
            f"({format_ids(unlocated_ids)}). Check the answer and context columns. To train on free-form answers as "
            "text, add an answer_kind column with the value text."
        )
    return selected, rejections
