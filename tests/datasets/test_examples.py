import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr import QarrError, load_examples
from qarr.examples import DataIssue, Example, Examples


def build_examples(ids, metric="multispanqa"):
    notes = [DataIssue(id, "offset repaired") for id in ids] + [DataIssue(f"skipped {ids}", "skipped: no answer")]
    return Examples([Example(id, "Who?", "Ada did.") for id in ids], name="gold", metric=metric, notes=notes)


@given(st.slices(4))
def test_slice_keeps_the_metric(index):
    examples = build_examples("abcd")
    selected = load_examples(examples[index])
    assert (selected, selected.metric, selected.name) == (list(examples)[index], "multispanqa", "gold")


def test_copy_keeps_every_note_and_partial_slice_keeps_its_own():
    examples = build_examples("ab")
    for duplicate in (examples[:], examples.copy(), copy.copy(examples), examples + []):  # noqa: RUF005
        assert duplicate is not examples
        assert (duplicate, vars(duplicate)) == (examples, vars(examples))
    assert examples[1:].notes == (DataIssue("b", "offset repaired"),)


def test_concatenation_keeps_a_shared_metric():
    left, right = build_examples("ab"), build_examples("c")
    assert ((left + right).metric, (left + right).notes) == ("multispanqa", left.notes + right.notes)
    assert (left + list(right)).metric == "multispanqa"


def test_concatenation_hides_no_conflict(caplog):
    assert load_examples(build_examples("a") + build_examples("b", "drop")).metric == "squad"
    assert "multispanqa and drop" in caplog.text
    with pytest.raises(QarrError, match="repeated"):
        load_examples(build_examples("a") + build_examples("a"))
