import pytest

from qarr.augmenting.rewriting import rewrite, skip_reasons


@pytest.mark.parametrize(
    ("question", "answer", "tail"),
    [
        ("Who signed the Treaty of Ghent?", "Adams", "the Treaty of Ghent"),
        ("Who fought at the battle of the Boyne?", "James", "the battle of the Boyne"),
        ("Who was born in Stratford upon Avon?", "Anne", "Stratford upon Avon"),
        ("Who landed on the 4th of July, 1850?", "Ana", "the 4th of July, 1850"),
        ("Who ruled from 1410 to 1420?", "Eric", "1410 to 1420"),
        ("Who ran for more than 1,200.5 yards?", "Ana", "more than 1,200.5 yards"),
        ("Who scored at least 3 goals?", "Ana", "at least 3 goals"),
        ('Who wrote "Letters from a Mill"?', "Bo", '"Letters from a Mill"'),
        ("Who lived in Lima (the capital of Peru)?", "Bo", "Lima (the capital of Peru)"),
        ("Who made up the crew?", "Danes", "the crew"),
        ("Who tried to take the town?", "Eric", "the town"),
        ("What did Ana read?", "a history of salt", "a history of salt"),
        ("How many days passed between the fall of Riga and the truce?", "9", "the truce"),
        ("Who reached the pole first?", "Roald", "first"),
    ],
)
def test_tail_is_last_complete_phrase(question, answer, tail):
    assert rewrite(question, answer).tail == tail


@pytest.mark.parametrize(
    ("question", "answer", "statement", "reason"),
    [
        ("Who won?", "Ana", "Ana won", skip_reasons.NO_TAIL),
        ("Who saw it?", "Ana", "Ana saw it", skip_reasons.NO_TAIL),
        (
            "Who from Lima stayed in Lima?",
            "Ana of Lima",
            "Ana of Lima from Lima stayed in Lima",
            skip_reasons.TAIL_LEAKED,
        ),
        ("Who sailed to the port?", "the Port guard", "The Port guard sailed to the port", skip_reasons.TAIL_LEAKED),
    ],
)
def test_statement_without_tail_has_skip_reason(question, answer, statement, reason):
    result = rewrite(question, answer)
    assert (result.statement, result.question, result.tail, result.skipped) == (statement, None, None, reason)
