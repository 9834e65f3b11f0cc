"""The document viewer of `qarr serve`, in headless Chromium. Playwright serves the static files."""

from pathlib import Path

import pytest

import qarr

STATIC_DIRECTORY = Path(qarr.__file__).parent / "server" / "static"
HTML = """<!doctype html><meta charset="utf-8"><link rel="stylesheet" href="/static/css/base.css">
<link rel="stylesheet" href="/static/css/components.css"><link rel="stylesheet" href="/static/css/viewer.css">
<div id="viewer" style="height: 600px"></div>"""
CREATE_VIEWER = """async ([text, pageOffsets, span]) => {
    const { DocumentViewer } = await import("/static/js/viewer/viewer.js");
    const { findShortcut } = await import("/static/js/label/shortcuts.js");
    const viewer = new DocumentViewer(document.getElementById("viewer"), span => (window.selectedSpan = span));
    viewer.showDocument({ name: "lease.txt", text, page_offsets: pageOffsets }, span);
    onkeydown = event => findShortcut(event, { editDraft: transform => viewer.editSpan(transform) })?.();
}"""
IS_HIGHLIGHT_VISIBLE = """name => {
    const [range] = CSS.highlights.get(name);
    const [box, viewport] = [range, document.querySelector(".viewer-scroller")].map(x => x.getBoundingClientRect());
    return box.height > 0 && box.top >= viewport.top && box.bottom <= viewport.bottom;
}"""
TEXT = "😀 𝒳 Lease\r\n\r\nThe tenant is <b>Zoë</b> 👩‍👩‍👧 Ng. Rent is due\r\nmonthly. 租金是五百元。"


@pytest.fixture
def show_document(page):
    page.route("**/", lambda route: route.fulfill(body=HTML, content_type="text/html"))
    page.route(
        "**/static/**", lambda route: route.fulfill(path=STATIC_DIRECTORY / route.request.url.split("/static/")[1])
    )

    def open_viewer(text, answer=None, page_offsets=()):
        page.goto("http://127.0.0.1:8000/")
        span = answer and {"start": text.index(answer), "end": text.index(answer) + len(answer)}
        page.evaluate(CREATE_VIEWER, [text, list(page_offsets), span])

    return open_viewer


def get_selected_text(page, text):
    """Slices `text` in Python, which counts code points as the server does."""
    span = page.evaluate("selectedSpan")
    assert text[span["start"] : span["end"]] == span["text"]
    return span["text"]


def test_arrow_keys_select_by_word_grapheme_and_sentence(page, show_document):
    show_document(TEXT, "Ng")
    for key, expected_text in [
        ("Alt+ArrowLeft", "👩‍👩‍👧 Ng"),
        ("Shift+ArrowLeft", "👩‍👩‍👧"),
        ("ArrowRight", "Ng"),
        ("Shift+Alt+ArrowLeft", "N"),
        ("ArrowDown", "The tenant is <b>Zoë</b> 👩‍👩‍👧 Ng."),
        ("ArrowDown", "Rent is due\r\nmonthly."),
        ("ArrowDown", "租金是五百元。"),
        ("ArrowDown", "租金是五百元。"),
        ("ArrowUp", "Rent is due\r\nmonthly."),
        ("ArrowRight", "is due\r\nmonthly."),
    ]:
        page.keyboard.press(key)
        assert get_selected_text(page, TEXT) == expected_text, key


def test_keyboard_selection_starts_without_a_proposal(page, show_document):
    show_document(TEXT)
    page.keyboard.press("ArrowDown")
    assert get_selected_text(page, TEXT) == "😀 𝒳 Lease"


def test_selection_across_pages_and_beyond_the_viewer(page, show_document):
    show_document(TEXT, page_offsets=[0, 13, 13, TEXT.index("Rent")])
    assert page.locator(".chunk").evaluate_all("chunks => chunks.map(chunk => chunk.dataset.page)") == ["1", "3", "4"]
    page.evaluate("""() => {
        getSelection().setBaseAndExtent(document.querySelector(".chunk").firstChild, 3, document.body, 1);
        document.dispatchEvent(new Event("selectionchange"));
    }""")
    assert get_selected_text(page, TEXT) == TEXT[2:]


@pytest.mark.parametrize("filler", ["A 😀 clause of no interest.\r\n", "no line break ", "😀x"])
def test_million_characters_scroll_to_the_answer_and_to_a_match(page, show_document, drag_over_text, filler):
    padding = filler * (340_000 // len(filler))
    text = f"{padding} (first\r\nneedle) {padding}\nThe deposit is 900 euros.\n{padding}"
    show_document(text, "900 euros")
    page.wait_for_function(IS_HIGHLIGHT_VISIBLE, arg="answer")
    assert (
        page.evaluate("document.querySelector('.viewer-text').textContent.length") == len(text.encode("utf-16le")) / 2
    )
    page.evaluate("async () => { for (let frame = 0; frame < 5; frame++) await new Promise(requestAnimationFrame) }")
    assert page.evaluate(IS_HIGHLIGHT_VISIBLE, "answer")
    drag_over_text("deposit")
    assert get_selected_text(page, text) == "deposit"

    page.get_by_label("Find in document").fill("(FIRST needle")
    page.wait_for_function(IS_HIGHLIGHT_VISIBLE, arg="active-match")
    assert page.get_by_role("status").text_content() == "1 of 1"
    page.keyboard.press("Control+Enter")
    assert get_selected_text(page, text) == "(first\r\nneedle"
