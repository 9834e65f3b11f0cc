"""The HTML page, in headless Chromium."""

import pytest

from qarr.text.sanitization import sanitize_line


@pytest.fixture
def page(browser, special_text_report):
    """The loaded report page. Teardown asserts that it logged no error and requested no other URL."""
    page, errors = browser.new_page(), []
    url = (special_text_report.path / "report.html").as_uri()
    page.on("pageerror", errors.append)
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: request.url.startswith((url, "data:")) or errors.append(request.url))
    page.goto(url)
    yield page
    page.close()
    assert errors == []


def test_page_escapes_text_and_renders_plots(page, special_text):
    text = sanitize_line(special_text)
    page.select_option("[name=selected]", label=f"{text}: 16 shots, seed 2")
    assert page.text_content(".question") == page.text_content(".answer") == text
    assert page.text_content(".passage") == f"😀 𝒳 {text} <!-- 😀 Łódź lies by 𝒴 Oslo."
    assert text in page.locator("td").all_text_contents()
    assert page.text_content(".caveats li") == f"{text}: {text}"
    assert page.evaluate("[window.hit, document.scripts.length, document.compatMode]") == [None, 2, "CSS1Compat"]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3


def test_overlapping_spans_are_highlighted_after_surrogate_pairs(page):
    marks = page.locator(".passage").first.locator("mark")
    assert marks.evaluate_all("marks => marks.map(mark => [mark.className, mark.textContent])") == [
        ["gold", "Łódź "],
        ["gold predicted", "lies"],
        ["predicted", " by 𝒴"],
    ]


def test_paging_filters_search_and_order(page):
    assert page.text_content("output") == "1–20 of 45"
    page.click(".next")
    page.click(".next")
    assert (page.text_content("output"), page.locator(".question").count()) == ("41–45 of 45", 5)
    assert page.is_disabled(".next")
    for outcome, expected_count in (("correct", 30), ("partial", 1), ("incorrect", 14), ("better", 27)):
        page.select_option("[name=outcome]", outcome)
        assert page.text_content("output").endswith(f" of {expected_count}")
    page.select_option("[name=compared]", "-1")
    page.select_option("[name=type]", "who")
    page.select_option("[name=order]", "descending")
    assert (page.text_content("output"), page.text_content(".question")) == ("1–20 of 22", "Who built pier 43?")
    page.fill("[name=search]", "PIER 17 stands")
    assert page.locator(".question").all_text_contents() == ["Who built pier 17?"]
    page.fill("[name=search]", "(.*")
    assert page.text_content("output") == "No question matches"
