import pytest

from qarr import QarrError
from qarr.templates import load_template


@pytest.mark.parametrize(
    ("name", "text", "target"),
    [
        ("predefined", "Question: Who? Answer: <mask>. Context: Ann won.", "Question: Who? Answer: Ann."),
        ("modified1", "Context: Ann won. Question: Who? Answer: <mask>.", "Question: Who? Answer: Ann."),
        ("modified2", "question: Who? The answer is <mask>. context: Ann won.", "question: Who? The answer is Ann."),
        ("t5-native", "question: Who? context: Ann won.", "Ann"),
    ],
)
def test_bundled_templates(name, text, target):
    template = load_template(name)
    assert template.render_input("Who?", "Ann won.") == text
    assert template.render_target("Who?", ["Ann"]) == target


def test_braces_in_user_text_are_literal():
    assert load_template("t5-native").render_input("{context}", "{0}") == "question: {context} context: {0}"


def test_template_file_with_bom_and_crlf_loads(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(b'\xef\xbb\xbfinput = "{context} | {question}"\r\ntarget = "{answer}"\r\n')
    assert load_template(path).render_input("Who?", "Ann") == "Ann | Who?"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('input = "{question}"\ntarget = "{answer}"', "input must contain"),
        ('input = "{question} {context} {mask} {mask}"\ntarget = "{answer}"', "input must contain"),
        ('input = "{question.__class__} {context}"\ntarget = "{answer}"', "input must contain"),
        ('input = "{question} {context}"', "target must contain"),
        ('input = "{question} {context}"\ntarget = "{answer} {question}"', "must come before"),
        ('input = "{question} {context}"\ntarget = "{answer}"\ncolour = "red"', "unknown key 'colour'"),
        ("input = 3", "must be a nonblank string"),
        ('input = "{question', "Unterminated"),
    ],
)
def test_invalid_template_error_names_the_cause(tmp_path, text, cause):
    path = tmp_path / "mine.toml"
    path.write_text(text)
    with pytest.raises(QarrError, match=rf"mine\.toml.*{cause}"):
        load_template(path)
