import errno
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qarr import QarrError, storage
from qarr.examples import Answer, Example, Examples, Span
from qarr.runs.directory import find_newest_run, open_run_directory, read_run
from qarr.runs.discovery import open_run
from qarr.runs.hashing import hash_examples, hash_values
from qarr.runs.questions import read_questions, save_questions

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"


def create_run(kind, settings, output_directory=None, parents=None):
    with open_run_directory(kind, settings, output_directory, parents) as run:
        assert not run.is_complete
        run.save_result({"rows": 3})
    return run.to_run()


def reuse_run(kind, settings, output_directory=None):
    with open_run_directory(kind, settings, output_directory) as run:
        assert run.is_complete
    return run.to_run()


def test_a_finished_run_is_reused_only_with_the_same_settings():
    run = create_run("example", {"ratio": 0.25}, "run")
    assert reuse_run("example", {"ratio": 0.25}, "run") == run
    with pytest.raises(QarrError, match=r"ratio was 0\.25, now 0\.5"):
        reuse_run("example", {"ratio": 0.5}, "run")
    with pytest.raises(QarrError, match="holds a run of `qarr example`"):
        reuse_run("pretrain", {"ratio": 0.25}, "run")
    assert read_run("run") == run


def test_a_run_without_a_result_stays_unfinished_and_keeps_its_checkpoint():
    with open_run_directory("example", {}, "run") as run:
        (run.path / storage.CHECKPOINT_FILE).touch()
    assert read_run("run") is None
    assert (run.path / storage.CHECKPOINT_FILE).exists()
    with pytest.raises(RuntimeError, match="save_result"):
        run.to_run()


def test_the_newest_run_is_the_last_one_finished_or_reused():
    older, newer = (create_run("example", {"seed": seed}) for seed in (1, 2))
    with pytest.raises(ZeroDivisionError), open_run_directory("example", {"seed": 3}, None):
        raise ZeroDivisionError
    assert find_newest_run("example", "--data") == newer.path != older.path
    reuse_run("example", {"seed": 1})
    assert find_newest_run("example", "--data") == older.path


@pytest.mark.parametrize(
    "other_source", ["sample", "~no-such-user/a", "a" * 5000, "a\0", [{"id": "1"}], None], ids=type
)
def test_parent_runs_are_recorded_and_survive_moving_the_tree(tmp_path, other_source):
    parent = create_run("example", {}, "study/first")
    child = create_run("example", {}, "study/second/a", {"model": parent, "data": other_source})
    assert child.settings == parent.settings
    Path("study").rename("moved")
    assert open_run(Path("moved/second/a")).parents == {"model": tmp_path.resolve() / "moved/first"}


def test_a_directory_with_other_files_is_not_modified(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for output_directory in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(QarrError):
            create_run("example", {}, output_directory)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", "mine")]


def test_a_second_writer_is_rejected():
    with open_run_directory("example", {}, "run"), pytest.raises(QarrError, match="Another process"):
        create_run("example", {}, "run")


def test_a_setting_that_an_earlier_release_lacked_matches_only_its_disabled_value():
    shutil.copytree(STORED_DIRECTORY / "0.1.0" / "plain", "old")
    stored = read_run("old")
    assert "head" not in stored.settings
    assert (open_run(stored.path).settings["head"], open_run(stored.path).parents) == ("none", None)
    settings = stored.settings | {"template": stored.settings["template"] | {"lists": False}, "head": "none"}
    for change in ({"head": "qase"}, {"shots": [32]}, {"template": settings["template"] | {"lists": True}}):
        with pytest.raises(QarrError, match=f"{next(iter(change))} was"):
            reuse_run("fewshot", settings | change, "old")
    assert reuse_run("fewshot", settings, "old") == stored


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({}, "settings: field required"), ({"settings": {}, "finished": "2027"}, "must have a result")],
)
def test_a_damaged_manifest_is_reported_and_skipped(caplog, fields, cause):
    intact, damaged = (create_run("example", {"seed": seed}) for seed in (1, 2))
    storage.write_record(damaged.path / storage.RUN_FILE, {"kind": "example", **fields})
    assert find_newest_run("example", "--data") == intact.path
    assert f"Skipping {damaged}" in caplog.text
    with pytest.raises(QarrError, match=rf"qarr-run\.json is damaged: .*{cause}"):
        reuse_run("example", {"seed": 2})


def test_only_working_files_are_deleted(tmp_path):
    working_files = ["checkpoint.pt", "checkpoint.pt.partial", ".tmpAb12Cd", "shots-2-seed-1/cell.json.partial"]
    user_files = ["notes.txt", "mine/checkpoint.pt", "mine/draft.partial", "zero-shot/linked.partial"]
    with open_run_directory("pretrain", {}, None) as run:
        (tmp_path / "external").mkdir()
        (run.path / "zero-shot").symlink_to(tmp_path / "external")
        for name in working_files + user_files:
            (run.path / name).parent.mkdir(exist_ok=True)
            (run.path / name).touch()
        run.save_result({})
    assert [name for name in working_files + user_files if (run.path / name).exists()] == user_files


def test_a_record_is_synced_before_it_is_renamed(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda handle: synced.append((os.fstat(handle).st_ino, path.exists())))
    storage.write_record(path := tmp_path / "record.json", {})
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), Exception("No space left on device (os error 28)")]
)
def test_a_full_disk_has_one_message_for_any_exception_type(error):
    message = r"Could not write in run: No space left on device\. Free disk space"
    with pytest.raises(QarrError, match=message), open_run_directory("example", {}, "run"):
        raise error
    assert create_run("example", {}, "run")["rows"] == 3


def test_stored_questions_keep_their_hash_and_their_bytes(tmp_path):
    directory = STORED_DIRECTORY / "0.5.0" / "evaluated"
    examples = read_questions(directory)
    assert hash_examples(examples) == open_run(directory).settings["data"] == "9deb038cd1d06807"
    save_questions(examples, tmp_path)
    assert (tmp_path / "questions.json").read_text() == (directory / "questions.json").read_text()


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (None, "None"),
        ((), "()"),
        ((Answer((), "date"),), "(Answer(spans=(), kind='date'),)"),
        (
            (Answer((Span("it's", 0, 4), Span("Ł\n"))), Answer((Span("3"),), "number")),
            "(Answer(spans=(Span(text=\"it's\", start=0, end=4), Span(text='Ł\\n', start=None, end=None)), "
            "kind='span'), Answer(spans=(Span(text='3', start=None, end=None),), kind='number'))",
        ),
    ],
)
def test_answers_are_hashed_in_their_stored_notation(answers, expected):
    assert hash_examples([Example("1", "Who?", "it's", answers)]) == hash_values([("1", "Who?", "it's", expected, ())])


TEXTS = st.text(max_size=3) | st.just("a \ud800")  # JSON input may contain a lone surrogate.
SPANS = st.builds(Span, TEXTS, st.none() | st.integers(0, 9), st.none() | st.integers(0, 9))
ANSWERS = st.none() | st.lists(st.builds(Answer, st.lists(SPANS, max_size=2).map(tuple)), max_size=2).map(tuple)


@given(st.lists(st.builds(Example, TEXTS, TEXTS, TEXTS, ANSWERS, st.tuples(st.tuples(TEXTS))), max_size=3))
def test_questions_round_trip(tmp_path_factory, examples):
    save_questions(Examples(examples), directory := tmp_path_factory.mktemp("run"))
    assert read_questions(directory) == examples
