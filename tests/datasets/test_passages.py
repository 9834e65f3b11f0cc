import gzip

import pytest
from document_files import build_docx, build_pdf, format_paragraph

import qarr
from qarr import QarrError
from qarr.datasets import load_examples, load_passages, read_document
from qarr.datasets.source_types import is_unlabelled_text

MARKDOWN = """---
title: Harbour
---
# History

The **stone** quay was [designed](https://example.org/a_(b)) by
_Anna_ &amp; `Bo`.[^1] ![A quay](quay.png)

```python
print("code")
```

    indented code

| Year | Ships |
|---|---|
| 1911 | 40 |

Underlined heading
------------------

<!-- A comment.

Still a comment. -->

<div>A <b>boxed</b> note.</div>

> - [x] A quoted ~~old~~ item<br>continues[2].

[^1]: A footnote.
"""
PROSE = "The stone quay was designed by Anna & Bo.\n\nA boxed note.\n\nA quoted old item continues.\n\nA footnote."


@pytest.mark.parametrize("name", ["a.md", "a.MARKDOWN", "a.md.gz"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_markdown_passage_is_prose_and_document_is_verbatim(write, name, newline):
    text = MARKDOWN.replace("\n", newline)
    path = write(name, gzip.compress(text.encode()) if name.endswith(".gz") else text)
    assert load_passages(path) == load_passages(path.parent) == [PROSE]
    assert read_document(path) == text


@pytest.mark.parametrize(
    ("markdown", "expected_prose"),
    [
        ("---\n\nFirst.\n\n---\n\nSecond.", "First.\n\nSecond."),
        ("---\nFirst.\n\nSecond.\n\n---\nThird.", "First.\n\nSecond.\n\nThird."),
        ("---\nNote: first.\n\nSecond.\n\n---\nThird.", "Note: first.\n\nSecond.\n\nThird."),
        ("---\n# Comment\ntags:\n  - a\n- b\n\nlast updated: 1911\n---\nProse.", "Prose."),
        ('+++\ntitle = "T"\n\n[extra]\n+++\nProse.', "Prose."),
        ("<h2>T</h2>\n<p>Prose.</p>", "Prose."),
        ("<h2>Unclosed\n\nProse.", "Prose."),
        ("<!-- c --> prose", "prose"),
        ("<div>One.<script>if (a < b) run();</script><style>p {}</style></div>", "One."),
        ("<div>\n<script>\na();\n\n    b();\n    </script>\n</div>\n\nProse.", "Prose."),
        ("<div>\n<!-- a\n\nb -->\n</div>\n\nProse.", "Prose."),
        ("<table><tr><td><table></table>Cell</td></tr></table>\n<p>Prose.</p>", "Prose."),
        ("A <table> or `<script>` tag.\n\nProse.", "A or <script> tag.\n\nProse."),
        ("See <https://example.org/a> or ask <bo@example.org>.", "See or ask bo@example.org."),
    ],
)
def test_markdown_keeps_prose_and_drops_other_content(write, markdown, expected_prose):
    assert load_passages(write("a.md", markdown)) == [expected_prose]


@pytest.mark.parametrize("name", ["a.txt", "a.text", "a.rst"])
def test_plain_text_is_not_parsed_as_markdown(write, name):
    path = write(name, MARKDOWN)
    assert (is_unlabelled_text(path), load_passages(path)) == (True, [MARKDOWN])


def test_every_file_in_a_directory_is_read_or_reported(write, caplog):
    for name in ("a.txt", "b.markdown", "c.rst", "d.text", "e.odt", "f.ODT", "g.docx", "h.html", "NOTES", ".git/i.txt"):
        directory = write(f"docs/{name}", name).parent
    directory = directory.parent
    write("docs/code.md", "```\ncode\n```")
    write("docs/j.pdf", build_pdf("j.pdf"))
    write("docs/k.docx", build_docx(format_paragraph("k.docx")))
    (directory / "dangling.txt").symlink_to("missing")
    (directory / "linked").symlink_to(directory)
    assert load_passages(directory) == ["a.txt", "b.markdown", "c.rst", "d.text", "h.html", "j.pdf", "k.docx"]
    expected_counts = ["2 unsupported .odt", "1 without a suffix", "1 hidden", "2 not a regular file", "1 blank"]
    for expected in [*expected_counts, "g.docx: the suffix is .docx"]:
        assert expected in caplog.text


def test_directory_of_unsupported_files_is_reported(write, run_cli):
    directory = write("docs/a.odt", "x").parent
    for load in (load_passages, load_examples):
        with pytest.raises(QarrError, match=r"1 unsupported \.odt"):
            load(directory)
    result = run_cli("augment", "--data", directory, "--cloze", 2)
    assert (result.returncode, "1 unsupported .odt" in result.stderr) == (2, True)


def test_a_readme_beside_a_dataset_is_not_a_document(write):
    write("data/README.md", "About the data.")
    directory = write("data/train.csv", "question,context\nWho?,Ada did.\n").parent
    assert (is_unlabelled_text(directory), load_passages(directory)) == (False, ["Ada did."])


@pytest.mark.parametrize("name", ["train.csv", "water-test-results.csv", "readings.xlsx"])
def test_documents_beside_an_unrelated_table_are_read(write, caplog, name):
    write(f"docs/{name}", "site,ph\nQuay,7\n")
    directory = write("docs/a.pdf", build_pdf("Text.")).parent
    assert is_unlabelled_text(directory)
    assert load_passages(directory) == load_passages(directory, split="dev") == ["Text."]
    assert name in caplog.text


def test_documents_beside_splits_are_read_with_only_the_requested_split(write):
    write("data/train.jsonl", {"context": "Train."})
    write("data/dev.jsonl", {"context": "Dev."})
    directory = write("data/a.txt", "Text.").parent
    assert [load_passages(directory, split=split) for split in ("train", "dev")] == [
        ["Text.", "Train."],
        ["Text.", "Dev."],
    ]


def test_augment_reads_both_the_questions_and_the_documents_of_a_directory(write):
    write("data/train.csv", "query_text,context,answer\nWho?,Ada did.,Ada\n")
    directory = write("data/a.pdf", build_pdf("The bridge was rebuilt by Anna Berg in 1911, after a flood.")).parent
    options = {"ratio": 0, "columns": "question=query_text"}
    assert qarr.augment(directory, **options)["counts"]["original"] == 1
    run = qarr.augment(directory, cloze=2, **options)
    assert run["counts"]["original"] == 1
    assert any("Anna Berg" in example.context for example in load_examples(run.path))


@pytest.mark.parametrize("name", ["labels-tab.txt", "labels-unicode.txt"])
def test_augment_reads_labels_that_are_saved_as_text(fault_files, name):
    assert qarr.augment(fault_files / name, ratio=0)["counts"]["original"] == 4


@pytest.mark.parametrize("text", ["Text, and more\nOne, two.\n", "Question\nWho?\n", '{"unfinished\n'])
def test_prose_that_resembles_data_is_a_document(write, text):
    assert load_passages(write("a.txt", text)) == [text]


def test_reading_options_reach_a_passages_file(write):
    path = write("a.csv", "id,body\n1,Caf\xe9.\n".encode("cp1252"))
    options = {"columns": "question=query,answer=label,context=body", "encoding": "cp1252"}
    assert (is_unlabelled_text(path, **options), load_passages(path, **options)) == (True, ["Café."])
    with pytest.raises(QarrError, match="no column 'typo'"):
        load_passages(path, columns="context=typo", encoding="cp1252")


@pytest.mark.parametrize("options", [{"format": "csv"}, {"format": "mrqa"}, {"columns": "context=body"}])
def test_options_meant_for_another_source_do_not_break_passages(write, caplog, options):
    assert load_passages(write("a.txt", "Text\nOne, two.\n"), **options) == ["Text\nOne, two.\n"]
    assert load_passages(write("a.jsonl", {"context": "One."}), **options) == ["One."]
    assert "does not match" in caplog.text


def test_format_option_reads_a_text_file_as_a_table(write):
    path = write("a.txt", "question\tcontext\nWho?\tAda did.\n")
    assert (is_unlabelled_text(path, format="tsv"), load_passages(path, format="tsv")) == (False, ["Ada did."])
