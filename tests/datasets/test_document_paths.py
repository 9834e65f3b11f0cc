import json
from dataclasses import replace

import docx
import pytest

from qarr import QarrError
from qarr.datasets import document_paths, load_examples
from qarr.datasets.config import DatasetConfig
from qarr.datasets.formats.columns import Columns
from qarr.datasets.formats.detection import ParseOptions, open_file, read_examples


@pytest.fixture
def write_labels(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_labels(*names, column="document"):
        return write("labels/a.csv", f"question,{column},answer\n" + "".join(f"Who?,{name},ada\n" for name in names))

    return write_labels


@pytest.mark.parametrize("column", ["document", "context"])
def test_each_document_is_read_once(write_labels, write, tmp_path, monkeypatch, column):
    path = write_labels("my lease.docx", "./my lease.docx", r"sub\b.txt", "c.jsonl#2", column=column)
    document = docx.Document()
    document.add_paragraph("Ada signed.")
    document.save(tmp_path / "labels/my lease.docx")
    write("labels/sub/b.txt", "It was Ada.")
    write("labels/c.jsonl", f"{json.dumps({'context': 'Bo'})}\n{json.dumps({'context': 'By Ada'})}")
    names, load_document = [], document_paths.load_document
    monkeypatch.setattr(document_paths, "load_document", lambda path: names.append(path.name) or load_document(path))
    examples = load_examples(path)
    assert [example.context.strip() for example in examples] == ["Ada signed.", "Ada signed.", "It was Ada.", "By Ada"]
    assert {example.answers[0].texts for example in examples} == {("Ada",)}
    assert names == ["my lease.docx", "b.txt"]


def test_passages_are_the_text_of_the_documents(write_labels, write):
    write("moved/a.txt", "Ada signed.")
    assert DatasetConfig(documents="moved").load_passages(write_labels("a.txt")) == ["Ada signed."]


def test_resolution_order(write_labels, write):
    path = write_labels("a.txt")
    for directory in (".", "moved", "labels"):
        write("moved/other.txt", "Bo")
        write(f"{directory}/a.txt", f"Ada in {directory}")
        assert load_examples(path, documents="moved")[0].context == f"Ada in {directory}"


def test_ambiguous_name_is_an_error(write_labels, write):
    write("new/2020/a.txt", "Ada in 2020")
    write("new/2021/a.txt", "Ada in 2021")
    assert load_examples(write_labels("C:/old/2021/a.txt"), documents=["new"])[0].context == "Ada in 2021"
    with pytest.raises(QarrError, match=r"line 2: the document a\.txt could be new/2020/a\.txt or new/2021/a\.txt"):
        load_examples(write_labels("a.txt"), documents="new")
    with pytest.raises(QarrError, match="both match"):
        load_examples(write_labels("old/2020/a.txt", "old/2021/a.txt"), documents="new/2021")


def test_missing_document_is_never_read_as_a_passage(write_labels):
    with pytest.raises(QarrError, match=r"a\.csv, line 2: the document lease of Ada\.pdf is not found"):
        load_examples(write_labels("lease of Ada.pdf"))


def test_only_a_document_suffix_makes_a_path(write_labels, write):
    write("labels/settings.ini", "Ada")
    names = ["settings.ini", "Ada wrote notes.txt", "Ada did."]
    assert [example.context for example in load_examples(write_labels(*names))] == names


def test_paths_of_another_format_get_a_warning(write_labels, caplog):
    assert load_examples(write_labels("leases/a.odt"))[0].context == "leases/a.odt"
    assert "leases/a.odt is read as a passage, not as a path" in caplog.text


def test_downloaded_data_reads_no_local_file(write_labels, write):
    write("labels/a.txt", "Ada")
    source = replace(open_file(write_labels("a.txt"), ParseOptions(Columns({}))), is_published=True)
    assert read_examples(source, Columns({}))[0].context == "a.txt"
