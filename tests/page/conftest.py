import pytest

TIMEOUT_MS = 120_000


@pytest.fixture
def page(browser):
    """A blank tab. Teardown asserts that no script failed, no CSP rule was violated and no other host was used."""
    page, errors = browser.new_page(reduced_motion="reduce"), []
    page.set_default_timeout(TIMEOUT_MS)
    pytest.importorskip("playwright.sync_api").expect.set_options(timeout=TIMEOUT_MS)
    page.on("pageerror", errors.append)
    # Chromium logs every error response as "Failed to load resource", and tests provoke such responses.
    page.on("console", lambda message: "Failed to load resource" in message.text or errors.append(message.text))
    page.on("request", lambda request: "://127.0.0.1:" in request.url or errors.append(request.url))
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def drag_over_text(page):
    """Selects the first occurrence of a string in the visible viewer with real mouse events."""
    script = """text => {
        const chunks = [...document.querySelectorAll(".chunk")].filter(chunk => chunk.checkVisibility());
        const node = chunks.find(chunk => chunk.textContent.includes(text)).firstChild;
        const range = new Range();
        range.setStart(node, node.data.indexOf(text));
        range.setEnd(node, range.startOffset + text.length);
        const boxes = [...range.getClientRects()];
        const [first, last] = [boxes[0], boxes.at(-1)];
        return [[first.left + 1, first.top + first.height / 2], [last.right - 1, last.top + last.height / 2]];
    }"""

    def drag_mouse(text):
        start_point, end_point = page.evaluate(script, text)
        page.mouse.click(*end_point)  # Pressing inside an existing selection would start drag and drop.
        page.mouse.move(*start_point)
        page.mouse.down()
        page.mouse.move(*end_point, steps=2)
        page.mouse.up()

    return drag_mouse
