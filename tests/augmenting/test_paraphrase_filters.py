"""The filters that select paraphrases."""

import pytest
from tiny_models import build_example

from qarr.augmenting.paraphrasing.config import ParaphraseConfig
from qarr.augmenting.paraphrasing.filters import find_rejection_reason
from qarr.augmenting.paraphrasing.selection import Candidate, select_candidates


@pytest.mark.parametrize(
    ("question", "candidate", "expected_reason"),
    [
        ("When did Ada leave?", "In what year did Ada leave?", None),
        ("Why didn't Ada's ship sail?", "What was the reason the ship of Ada did not sail?", None),
        ("How many percent can't vote?", "What percentage cannot vote?", None),
        ("Name the town with 1,200 piers.", "Give the town that has 1,200 piers", None),
        ("Who built it?", "", "not a complete question"),
        ("Who built it?", "A mason built it.", "not a complete question"),
        ("Who built the pier?", "who built  a Pier ?", "copy of the question"),
        ("Who won in 1990?", "Who won in 1991?", "numbers changed"),
        ("Who won?", "Who won in 1991?", "numbers changed"),
        ("Who measured -5 degrees?", "Who recorded 5 degrees?", "numbers changed"),
        ("Who paid 1.5 euros?", "Who spent 1,5 euros?", "numbers changed"),
        ("Who ran from 10 to 20?", "Who ran from 20 to 10?", "numbers changed"),
        ("Who scored in the first half?", "Who scored in the second half?", "numbers changed"),
        ("Who met Łukasz?", "Who saw ukasz?", "names changed"),
        ("Who built it?", "Who built it in Paris?", "names changed"),
        ("Tromsø has what?", "It has what?", "names changed"),
        ("How many were not Polish?", "How many Polish people were not Polish?", "names changed"),
        ("Who didn’t sail?", "Who did sail?", "negation changed"),
        ("Who sailed?", "Who never sailed?", "negation changed"),
        ("Which pier is longest?", "Which pier is shortest?", "comparison changed"),
        ("Who left before dawn?", "Who left after dawn?", "comparison changed"),
        ("How many are under 18?", "How many are over 18?", "comparison changed"),
        ("How many yards was the kick?", "Who made the kick?", "answer type changed"),
        ("What did it carry?", "What coal did it carry?", "answer revealed"),
        ("Which did it carry, coal or tin?", "What did it carry: tin or coal?", None),
    ],
)
def test_lexical_filters(question, candidate, expected_reason):
    assert find_rejection_reason(build_example("It carried coal.", "coal", question), candidate) == expected_reason


def test_selection_keeps_the_most_similar_distinct_candidates():
    expected = [
        Candidate("Who built the pier?", 1.0, "copy of the question"),
        Candidate("Who made the pier?", 0.98),
        Candidate("who made a pier?", 0.97, "copy of another paraphrase"),
        Candidate("Who erected the pier?", 0.95),
        Candidate("Who put up the pier?", 0.9, "over the limit for one question"),
        Candidate("Who sank the pier?", 0.89, "similarity below the threshold"),
    ]
    source = build_example("Ada built it.", "Ada", "Who built the pier?")
    candidates = [Candidate(item.text, item.similarity) for item in reversed(expected)]
    assert select_candidates(source, candidates, ParaphraseConfig(paraphrase=2)) == expected
