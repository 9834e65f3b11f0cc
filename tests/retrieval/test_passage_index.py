"""Passage boundaries, bm25s retrieval and the stored index."""

import textwrap
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr.documents.cache import clear_cache
from qarr.retrieval.bm25 import compute_bm25
from qarr.retrieval.index import PassageIndex
from qarr.retrieval.index_cache import open_passage_index
from qarr.retrieval.passages import split_passages

TEXTS = ["The pier stands in Oslo.", "The ferry sails to the pier, and the ferry returns.", "Tides are slow."]
SENTENCES = {
    "图书馆在哪里？": "市立图书馆位于火车站对面。",
    "会議はいつですか？": "次の会議は月曜日に開かれます。",
    "계약은 언제 끝납니까?": "이 계약의 기간은 2년입니다.",
    "โรงพยาบาลอยู่ที่ไหน": "เขาทำงานที่โรงพยาบาลในกรุงเทพ",
    "Где подписан ДОГОВОР?": "Подписание договора прошло в Осло.",
    "किराया कितना है?": "मकान का किराया दस हज़ार रुपये है।",
    "Où est le café?": "Un cafe\u0301 ouvre demain.",
    "What is ISO9001?": "本公司已通过ＩＳＯ９００１认证。",
}


@pytest.fixture
def build_counts(tmp_path, monkeypatch):
    """The document count of each index that is built, with an empty cache directory."""
    monkeypatch.setenv("QARR_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("QARR_TEXT_CACHE", raising=False)
    counts, build_index = [], PassageIndex.from_texts
    monkeypatch.setattr(PassageIndex, "from_texts", lambda texts: counts.append(len(texts)) or build_index(texts))
    return counts


@given(st.text(st.sampled_from("ab.図書ก \n\r\u00a0\ud800"), max_size=30), st.integers(1, 200))
def test_passages_cover_all_text_and_overlap(fragment, repetitions):
    text = fragment * repetitions
    ranges = [(start, end) for start, end, _ in split_passages(text)]
    if not text.strip():
        assert not ranges
        return
    assert text[ranges[0][0] : ranges[-1][1]] == text.strip()
    assert all(left[0] < right[0] < left[1] < right[1] for left, right in pairwise(ranges))


def test_line_wrapping_does_not_move_passage_boundaries():
    text = " ".join(f"word{index}" for index in range(1000))
    wrapped = "\r\n    ".join(textwrap.wrap(text, 40))
    passages = [[item[start:end].split() for start, end, _ in split_passages(item)] for item in (text, wrapped)]
    assert passages[0] == passages[1]
    assert max(map(len, passages[0])) == 270


def test_scores_equal_the_window_scores_of_a_small_collection():
    question = "Does the ferry sail to the pier?"
    passages, scores = PassageIndex.from_texts(TEXTS).search_passages(question, 2)
    assert passages == [(1, 0, len(TEXTS[1])), (0, 0, len(TEXTS[0]))]
    assert scores.tolist() == pytest.approx(sorted(compute_bm25(question, TEXTS), reverse=True))


@pytest.mark.parametrize("question", SENTENCES)
def test_retrieval_matches_words_of_any_script(question):
    texts = [*TEXTS, *SENTENCES.values()]
    [passage], scores = PassageIndex.from_texts(texts).search_passages(question, 1)
    assert texts[passage.text_index] == SENTENCES[question]
    assert scores[0] > scores[1]
    assert compute_bm25(question, texts)[passage.text_index] == pytest.approx(scores[0])


@pytest.mark.parametrize("question", ["Zebra?", "???"])
@pytest.mark.parametrize("texts", [TEXTS, ["...", "--", " "]])
def test_question_without_a_matching_term_gets_the_first_passages(question, texts):
    passages, scores = PassageIndex.from_texts(texts).search_passages(question, 2)
    assert [passage.text_index for passage in passages] == [0, 1]
    assert not scores.any()


def test_stored_index_is_reused_until_a_text_changes(build_counts):
    texts = [*TEXTS, "図書館 \ud800"]
    built, loaded = (open_passage_index(texts).search_passages("図書館 pier", 3) for _ in range(2))
    assert (loaded[0], loaded[1].tolist(), build_counts) == (built[0], built[1].tolist(), [4])
    for changed in (["ab", "c"], ["a", "bc"], ["a", "bd"]):
        open_passage_index(changed)
    assert build_counts == [4, 2, 2, 2]


@pytest.mark.parametrize("kept_fraction", [0, 0.9])
def test_damaged_index_is_rebuilt(tmp_path, build_counts, kept_fraction):
    open_passage_index(TEXTS)
    paths = list(tmp_path.glob("**/passage-indexes/*/*"))
    for path in paths:
        path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
        assert [open_passage_index(TEXTS).search_passages("Tides", 1)[0][0].text_index for _ in range(2)] == [2, 2]
    assert len(build_counts) == len(paths) + 1 > 1


def test_stored_indexes_are_limited_and_cleared_with_the_text_cache(tmp_path, build_counts):
    for index in range(6):
        open_passage_index([f"pier {index}", "ferry"])
    assert len(list(tmp_path.glob("**/passage-indexes/*"))) == 4
    clear_cache()
    assert not list(tmp_path.glob("**/passage-indexes"))


@pytest.mark.parametrize(("variable", "value"), [("QARR_TEXT_CACHE", "0"), ("QARR_CACHE", "file/cache")])
def test_index_works_without_a_cache_directory(tmp_path, monkeypatch, build_counts, variable, value):
    (tmp_path / "file").touch()
    monkeypatch.setenv(variable, value)
    assert [open_passage_index(TEXTS).search_passages("Tides", 1)[0][0].text_index for _ in range(2)] == [2, 2]
    assert build_counts == [3, 3]
