import json
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import qarr
from qarr.augmenting.cloze import make_cloze
from qarr.augmenting.cloze.extraction import find_candidates, find_surnames
from qarr.augmenting.cloze.questions import generate_question
from qarr.augmenting.cloze.tokens import tag_sentences

HARBOUR_PASSAGE = (
    "The harbour at Velmouth was designed by Anna Okonkwo in 1884. The town council spent $2 million on the northern"
    " breakwater. In 1911, a winter storm destroyed the wooden lighthouse. The port now handles 340 cargo ships in an"
    " average month. Local merchants export timber, wool and salted fish to the mainland. The old customs house was"
    " closed in 1950 because the roof had become unsafe."
)
OBSERVATORY_PASSAGE = (
    "Professor Ivo Brandt founded the mountain observatory in 1902. The main telescope uses a polished glass mirror."
    " The staff discovered 14 faint comets during the first decade. The university moved the archive to Vienna after"
    " the war. Visitors reach the summit on a narrow railway."
)


def assert_valid_example(example):
    (answer,) = example.answers
    (span,) = answer.spans
    assert span.text and example.context[span.start : span.end] == span.text == span.text.strip()
    assert example.references == ((span.text,),)
    assert span.text.lower() not in example.question.lower()
    assert example.question.endswith("?")
    assert len(example.question.split()) <= 16
    assert len(example.context.split()) <= 180


def find_candidates_by_answer(sentence):
    (tokens,) = tag_sentences(sentence)
    candidates_by_answer = defaultdict(list)
    for candidate in find_candidates(tokens, find_surnames([tokens])):
        answer = sentence[tokens[candidate.span[0]].start_char : tokens[candidate.span[-1]].end_char]
        candidates_by_answer[answer].append(candidate)
    return candidates_by_answer


class NoiselessRandom(Random):
    """Selects the first option and the maximum length, and triggers only events of probability 1."""

    def random(self):
        return 0.999

    def choice(self, options):
        return options[0]

    def randint(self, minimum, maximum):
        return maximum


def generate_noiseless_questions(sentence, answer):
    (tokens,) = tag_sentences(sentence)
    candidates = find_candidates_by_answer(sentence)[answer]
    return [question for item in candidates if (question := generate_question(tokens, item, NoiselessRandom()))]


@pytest.mark.parametrize(
    ("sentence", "answer", "expected_wh_phrase"),
    [
        ("The quay was designed by Anna Okonkwo.", "Anna Okonkwo", "Who"),
        ("The hall honours Ludwig van Beethoven.", "Ludwig van Beethoven", "Who"),
        ("The prize went to the poet Ivo Brandt.", "Ivo Brandt", "Which poet"),
        ("The king died in Velmouth, Norland.", "Velmouth, Norland", "Where"),
        ("The firm sold its mills to Portugal.", "Portugal", "What country"),
        ("She joined the University of Velmouth.", "University of Velmouth", "Which university"),
        ("The bridge fell in 1911.", "1911", "In what year"),
        ("The bridge fell on March 3, 1911.", "March 3, 1911", "On what date"),
        ("The bridge fell in the late 19th century.", "late 19th century", "When"),
        ("The port handles 1,340 cargo ships.", "1,340", "How many cargo ships"),
        ("The wall cost $2.5 million.", "$2.5 million", "How much"),
        ("Forests cover 38% of the island.", "38%", "What percentage of the island"),
        ("The siege lasted for three weeks.", "three weeks", "How long"),
        ("The telescope uses a polished glass mirror.", "a polished glass mirror", "What"),
        ("The farm runs on solar power.", "solar", "What kind of power"),
        ("The guards wore white stockings.", "white", "What color stockings"),
        ("The roof was made of copper.", "copper", "What metal"),
        ("The firm bought the Velmouth cable ferry.", "Velmouth cable ferry", "Which ferry"),
        ("The mine sold ores such as tin and zinc.", "tin and zinc", "What ores"),
        ("The town exports timber, wool and fish.", "timber, wool and fish", "What"),
        ("The hall was closed because the roof was unsafe.", "the roof was unsafe", "Why"),
        ("The tower was built to store winter grain.", "to store winter grain", "Why"),
        ("The crew saved the ship by cutting the mast.", "cutting the mast", "How"),
    ],
)
def test_candidate_has_the_expected_wh_phrase(sentence, answer, expected_wh_phrase):
    assert any(expected_wh_phrase in candidate.wh_phrases for candidate in find_candidates_by_answer(sentence)[answer])


@pytest.mark.parametrize(
    ("sentence", "fragment"),
    [
        ("The town exports timber, wool and fish.", "wool"),
        ("The Velmouth fleet left the bay.", "Velmouth"),
        ("The French fleet left the bay.", "the bay"),
        ("The crown broke the 1921 Treaty.", "1921"),
        ("The law allows the farmers to graze their sheep.", "to graze their sheep"),
        ("Brains are information processing systems.", "systems"),
    ],
)
def test_fragments_are_not_candidates(sentence, fragment):
    assert fragment not in find_candidates_by_answer(sentence)


@pytest.mark.parametrize(
    ("sentence", "answer", "expected_question"),
    [
        ("In 1911, a storm destroyed the lighthouse.", "1911", "When did a storm destroy the lighthouse?"),
        ("The stone quay was designed by Anna Okonkwo.", "Anna Okonkwo", "Who designed the stone quay?"),
        ("The port (now a museum) handles 340 ships.", "340", "How many ships does the port handle?"),
        ("The town hall was shut because the roof fell.", "the roof fell", "Why was the town hall shut?"),
        ("The car ferry, which sank in 1950, was old.", "1950", "When did the car ferry sink?"),
        ("The Harbour Pilots Union (HPU) met.", "Harbour Pilots Union", "What does HPU stand for?"),
        ("A water gate, also called a sluice, was added.", "a sluice", "What is another name for a water gate?"),
        ("Anna Okonkwo, the engineer of the port, resigned.", "Anna Okonkwo", "Who was the engineer of the port?"),
        ("A sluice is a gate for water.", "a gate for water", "What is a sluice?"),
        ("Velmouth has a population of 3,400.", "3,400", "What is the population of Velmouth?"),
        ("After the war, the king sold the fleet.", "sold the fleet", "What did the king do after the war?"),
        ("Brandt argued that comets are icy.", "comets are icy", "What did Brandt argue about comets?"),
        ("The law allowed farmers to graze the sheep.", "graze the sheep", "What did the law allow farmers to do?"),
        ("The drought resulted in a poor harvest.", "a poor harvest", "What was a result of the drought?"),
    ],
)
def test_question_without_noise_is_exact(sentence, answer, expected_question):
    assert generate_noiseless_questions(sentence, answer) == [expected_question]


def test_an_adverbial_can_be_fronted(monkeypatch):
    monkeypatch.setattr("qarr.augmenting.cloze.questions._FRONTING_PROBABILITY", 1)
    questions = generate_noiseless_questions("The harbour guard hired 40 pilots in 1911.", "40")
    assert questions == ["In 1911, how many pilots did the harbour guard hire?"]


def test_the_wh_phrase_can_stay_in_situ(monkeypatch):
    monkeypatch.setattr("qarr.augmenting.cloze.questions._IN_SITU_PROBABILITY", 1)
    questions = generate_noiseless_questions("The old fleet took wool to Portugal.", "Portugal")
    assert questions == ["The fleet took wool to what country?"]


def test_examples_are_valid_distinct_and_not_verbatim_copies():
    examples = list(make_cloze([HARBOUR_PASSAGE, OBSERVATORY_PASSAGE, HARBOUR_PASSAGE], 1000, seed=1))
    assert 15 < len(examples) < 1000
    assert [example.id for example in examples] == [f"cloze-{index}" for index in range(len(examples))]
    assert len({(example.question, example.context) for example in examples}) == len(examples)
    for example in examples:
        assert_valid_example(example)
        assert example.question[:-1].split(" ", 1)[1] not in example.context


def test_sampling_is_round_robin_and_a_smaller_count_gives_a_prefix():
    examples = list(make_cloze([HARBOUR_PASSAGE, OBSERVATORY_PASSAGE], 8, seed=1))
    assert Counter(example.context for example in examples) == {HARBOUR_PASSAGE: 4, OBSERVATORY_PASSAGE: 4}
    assert list(make_cloze([HARBOUR_PASSAGE, OBSERVATORY_PASSAGE], 3, seed=1)) == examples[:3]
    assert list(make_cloze([HARBOUR_PASSAGE, OBSERVATORY_PASSAGE], 8, seed=2)) != examples


def test_passages_are_read_lazily():
    accessed_indices = []

    class Corpus(Sequence):
        def __len__(self):
            return 10_000

        def __getitem__(self, index):
            accessed_indices.append(index)
            return f"{HARBOUR_PASSAGE} It has {index} berths."

    assert len(list(make_cloze(Corpus(), 5, seed=1))) == len(accessed_indices) == 5


def test_source_sentence_is_removed_if_another_sentence_contains_the_answer():
    source_sentence = "Greta Lindqvist painted the chapel ceiling with stars."
    other_sentence = "The ceiling of the chapel, which Greta Lindqvist painted alone, shows stars."
    examples = list(make_cloze([f"{source_sentence} {HARBOUR_PASSAGE} {other_sentence}"], 100, seed=1))
    relocated_examples = [example for example in examples if source_sentence not in example.context]
    assert ("Greta Lindqvist",) in [example.references[0] for example in relocated_examples]
    for example in relocated_examples:
        assert_valid_example(example)
        assert other_sentence in example.context


def test_a_pronoun_is_replaced_by_its_antecedent():
    text = "Anna Okonkwo studied law. She designed the harbour wall in 1884."
    questions = [example.question for example in make_cloze([text], 100, seed=1) if example.references == (("1884",),)]
    assert questions and all("Okonkwo" in question for question in questions)


def test_augment_parses_only_markdown_files_as_markdown(tmp_path):
    from datasets import load_from_disk

    marked_passage = HARBOUR_PASSAGE.replace("Anna Okonkwo", "[**Anna Okonkwo**](https://example.org/a)")
    documents = {
        "port.md": f"# Port\n\n{marked_passage}\n\n```\nThe Zork tool made 12 files in 1999.\n```\n\n| Zork |\n|---|\n",
        "observatory.txt": f"~~~\r\n\r\n\t{OBSERVATORY_PASSAGE}\r\n---\r\n",
    }
    (tmp_path / "documents").mkdir()
    for file_name, text in documents.items():
        (tmp_path / "documents" / file_name).write_text(text)
    qarr.augment(tmp_path / "documents", cloze=8, out=tmp_path / "dataset")
    contexts = load_from_disk(tmp_path / "dataset")["context"]
    assert Counter(contexts) == {HARBOUR_PASSAGE: 4, OBSERVATORY_PASSAGE: 4}


def test_an_mrqa_title_is_not_part_of_the_first_sentence():
    mrqa_passage = f"[PAR] [TLE] Zork (port) [SEP] {HARBOUR_PASSAGE}"
    assert list(make_cloze([mrqa_passage], 50, seed=1)) == list(make_cloze([HARBOUR_PASSAGE], 50, seed=1))


@pytest.mark.parametrize(
    "text",
    ["", " \n\t", "...", "a" * 200_000, "[" * 200_000, "( " * 2000, "Ab " * 2000, "漢字。" * 5000, "\ud800 \x00"],
    ids=range(9),
)
def test_text_without_candidates_gives_no_examples(text):
    assert list(make_cloze([text], 5, seed=1)) == []


@pytest.mark.parametrize(("passages", "count"), [([], 5), ([HARBOUR_PASSAGE], 0), ([HARBOUR_PASSAGE], -1)])
def test_empty_passages_or_non_positive_count_give_no_examples(passages, count):
    assert list(make_cloze(passages, count, seed=1)) == []


INSERTED_WORDS = (
    re.findall(r"\S+", f"{HARBOUR_PASSAGE} {OBSERVATORY_PASSAGE}")
    + list("\"'(),;%$*İß\n")
    + ["'s", "of", "which", "he", "May"]
)


@given(
    st.lists(st.tuples(st.integers(0, 100), st.sampled_from(INSERTED_WORDS) | st.text(max_size=4)), max_size=25),
    st.integers(),
)
def test_corrupted_prose_gives_only_valid_examples(insertions, seed):
    words = HARBOUR_PASSAGE.split()
    for index, word in insertions:
        words.insert(index, word)
    examples = list(make_cloze([" ".join(words), OBSERVATORY_PASSAGE], 30, seed))
    assert examples
    for example in examples:
        assert_valid_example(example)


def test_examples_do_not_depend_on_the_hash_seed():
    # Blocking torch, an optional import of spaCy, halves the subprocess's startup time.
    script = (
        "import json, sys; sys.modules['torch'] = None; from qarr.augmenting.cloze import make_cloze;"
        "print(json.dumps([repr(example) for example in make_cloze(sys.argv[1:], 30, 7)]))"
    )
    command = [sys.executable, "-c", script, HARBOUR_PASSAGE, OBSERVATORY_PASSAGE]
    process = subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": "1"}, capture_output=True, check=True)
    assert json.loads(process.stdout) == [
        repr(example) for example in make_cloze([HARBOUR_PASSAGE, OBSERVATORY_PASSAGE], 30, 7)
    ]
