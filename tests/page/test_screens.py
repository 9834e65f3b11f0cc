"""The screens of `qarr serve`, in headless Chromium against a real server process."""

import csv
import os
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import openpyxl
import pytest

import qarr

expect = pytest.importorskip("playwright.sync_api").expect

TOKEN = "a-token-for-the-page-tests"
QUESTIONS = ["Who is the tenant?", "What is the rent?", "Is <b>parking</b> included?"]
MARKUP = "<script>window.injected = 1</script>"
TENANTS = {"a.txt": "Zoë 👩‍👩‍👧 Ng", "b.txt": "Harbor\r\nBakery", "c.txt": MARKUP}
DOCUMENTS = {
    name: f"😀 𝒳 Lease\r\n\r\nThe tenant is {tenant} from May.\r\nThe rent is 900 euros a month.\r\n"
    for name, tenant in TENANTS.items()
}


class ServerProcess:
    def __init__(self, directory, model_directory):
        self.directory, self.model_directory, self.url = directory, model_directory, "http://127.0.0.1:0/"
        (directory / "leases").mkdir()
        (directory / "leases" / "broken.pdf").write_bytes(b"%PDF-1.7 truncated")
        for name, text in DOCUMENTS.items():
            (directory / "leases" / name).write_bytes(text.encode())

    def start_process(self):
        """Starts on a free port, and on the same port after a restart."""
        command = [sys.executable, "-m", "qarr", "serve", "leases", "--labels", "labels.csv"]
        command += ["--model", self.model_directory, "--port", str(urlsplit(self.url).port)]
        environment = os.environ | {"QARR_TOKEN": TOKEN}
        self.process = subprocess.Popen(command, cwd=self.directory, env=environment, stderr=subprocess.PIPE, text=True)
        lines = []
        for line in self.process.stderr:
            if line.startswith("Serving on"):
                self.url = line.split()[2].partition("#")[0]
                return
            lines.append(line)
        pytest.fail(f"The server exited: {''.join(lines)}")

    def kill_process(self):
        self.process.kill()
        self.process.wait()
        self.process.stderr.close()

    def post_json(self, page, path, body):
        response = page.request.post(self.url + path, data=body, headers={"Authorization": f"Bearer {TOKEN}"})
        assert response.ok, response.text()
        return response.json()

    def get_json(self, page, path):
        return page.request.get(self.url + path, headers={"Authorization": f"Bearer {TOKEN}"}).json()

    def read_labels(self):
        """Maps (file name, question) to the document's text at the offsets in the labels file."""
        path = self.directory / "labels.csv"
        labels = {}
        for row in read_rows(path) if path.exists() else []:
            name = row["document"].rpartition("/")[2]
            text = DOCUMENTS[name][int(row["start"]) : int(row["end"])] if row["start"] else ""
            assert row["answer"] == text
            labels[name, row["question"]] = text
        return labels


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def server_process(browser, tmp_path_factory, get_tiny_model_directory):
    server = ServerProcess(tmp_path_factory.mktemp("serve"), get_tiny_model_directory("roberta"))
    server.start_process()
    yield server
    server.kill_process()


@pytest.fixture
def server(server_process, page):
    """The shared server, without labels or questions."""
    for label in server_process.get_json(page, "api/labels")["labels"]:
        key = {name: label[name] for name in ("document_id", "question", "version")}
        server_process.post_json(page, "api/labels/delete", key)
    for question in server_process.get_json(page, "api/status")["questions"]:
        server_process.post_json(page, "api/questions/delete", {"question": question})
    return server_process


def open_label_screen(page, server):
    server.post_json(page, "api/questions", {"question": QUESTIONS[0]})
    page.goto(f"{server.url}#token={TOKEN}")
    page.get_by_role("link", name="Label").click()
    return wait_for_item(page)


def wait_for_item(page):
    """Waits until the Label screen accepts a decision, and returns its (file name, question)."""
    page.wait_for_selector("#label-screen[data-ready=true] #label-content")
    name = page.text_content("#label-viewer .viewer-title").rpartition("/")[2]
    return name, page.text_content("#label-question")


def press_and_wait(page, key, expected_status="Saved"):
    page.keyboard.press(key)
    expect(page.locator("#save-status strong")).to_have_text(expected_status)


def select_rent_by_keyboard(page):
    page.keyboard.press("/")
    page.keyboard.type("is 900")
    for key in ("Control+Enter", "ArrowRight", "Shift+ArrowRight"):
        page.keyboard.press(key)


def test_ask_label_restart_train_and_download(page, server, drag_over_text):
    page.goto(f"{server.url}#token={TOKEN}")
    page.get_by_label("Question", exact=True).fill(QUESTIONS[0])
    with page.expect_response("**/api/ask") as response:
        page.keyboard.press("Enter")
    result = response.value.json()
    if not result["answered"]:  # The model is random.
        page.get_by_role("button", name="Show unlikely candidates").click()
    expect(page.locator("#ask-viewer")).to_be_visible()
    assert page.locator(".result strong").all_text_contents() == [entry["answer"] for entry in result["candidates"]]
    assert page.evaluate("[...CSS.highlights.get('answer')].map(String)") == [result["candidates"][0]["answer"]]

    page.get_by_role("link", name="Label").click()
    page.get_by_role("button", name="Add a question").click()
    for question in QUESTIONS:
        page.keyboard.type(question)
        page.keyboard.press("Enter")
    expect(page.locator("#question-list button")).to_have_count(3)
    page.keyboard.press("Escape")

    expected_labels = {}
    for label_count in range(9):
        name, question = wait_for_item(page)
        if question == QUESTIONS[0]:
            drag_over_text(TENANTS[name])
        elif question == QUESTIONS[1]:
            select_rent_by_keyboard(page)
        key = "n" if question == QUESTIONS[2] else "Enter"
        if label_count == 4:
            server.kill_process()
            press_and_wait(page, key, "Not saved")
            expect(page.locator("#connection-banner")).to_contain_text("unreachable")
            server.start_process()
            expect(page.locator("#connection-banner")).to_be_hidden()
            assert wait_for_item(page) == (name, question)
        press_and_wait(page, key)
        expected_labels[name, question] = [TENANTS[name], "900 euros", ""][QUESTIONS.index(question)]
        assert server.read_labels() == expected_labels
    examples = qarr.load_examples(server.directory / "labels.csv")
    assert len(examples) == 9

    page.get_by_role("link", name="Train a model").click()
    page.get_by_role("button", name="Start training").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#train-message")).to_contain_text("cancelled")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    expect(page.get_by_role("button", name="Cancel")).to_be_hidden(timeout=600_000)
    assert "Training finished" in page.text_content("#train-message")
    status = server.get_json(page, "api/status")
    scores = [status["training"]["result"][key] for key in ("f1_before", "f1_after")]
    assert [float(text) for text in page.locator(".score strong").all_text_contents()] == pytest.approx(
        scores, abs=0.051
    )
    assert status["model"]["trained"]
    assert page.text_content("#model-name") == status["model"]["name"]

    page.get_by_role("link", name="Table").click()
    expect(page.locator("#table-summary")).to_have_text("3 documents × 3 questions")
    with page.expect_download() as download:
        page.get_by_label("Download CSV").click()
    rows = read_rows(download.value.path())
    assert {(row["document"].rpartition("/")[2], row["question"]): row["answer"] for row in rows} == expected_labels
    with page.expect_download() as download:
        page.get_by_label("Download XLSX").click()
    download.value.save_as(download.value.suggested_filename)
    assert openpyxl.load_workbook("answers.xlsx").active.max_row == 10
    page.get_by_role("button", name=MARKUP).click()
    expect(page.locator("#evidence-viewer .chunk")).to_be_visible()
    assert MARKUP in page.evaluate("[...CSS.highlights.get('answer')].map(String)")
    assert page.evaluate("[window.injected, document.scripts.length]") == [None, 1]


def test_label_is_saved_once_and_only_after_confirmation(page, server):
    first_pair = open_label_screen(page, server)
    held_routes = []
    page.route("**/api/labels", lambda route: held_routes.append(route))
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))  # No debounce interval elapses until resume().
    for key in ("n", "n", "Enter", "s"):
        page.keyboard.press(key)
    assert page.text_content("#save-status strong") == "Saving…"
    page.clock.run_for(1000)
    page.keyboard.press("n")  # The interval has elapsed, but the request is pending.
    assert (page.text_content("#save-status strong"), server.read_labels()) == ("Saving…", {})
    with page.expect_response("**/api/proposal"):
        held_routes[0].continue_()
    for key in ("n", "Enter", "s"):  # The next item has only just appeared.
        page.keyboard.press(key)
    page.clock.resume()
    wait_for_item(page)
    assert page.text_content("#save-status strong") == "Saved"
    assert (len(held_routes), server.read_labels()) == (1, {first_pair: ""})


def test_candidates_skip_undo_and_review(page, server):
    first_pair = open_label_screen(page, server)
    press_and_wait(page, "s", "Skipped")
    assert wait_for_item(page) != first_pair
    press_and_wait(page, "u", "Undone")
    assert wait_for_item(page) == first_pair
    page.keyboard.press("1")
    page.keyboard.press("j")
    second_candidate = page.locator(".candidate .clamp").nth(1).text_content()
    press_and_wait(page, "Enter")
    assert server.read_labels() == {first_pair: second_candidate}
    wait_for_item(page)
    press_and_wait(page, "Control+z", "Undone")
    assert (wait_for_item(page), server.read_labels()) == (first_pair, {})
    press_and_wait(page, "n")

    wait_for_item(page)
    page.keyboard.press("r")
    page.get_by_role("button", name="Delete label").click()
    expect(page.get_by_role("button", name="Undo delete")).to_be_focused()
    assert server.read_labels() == {}
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Change").click()
    assert wait_for_item(page) == first_pair
    select_rent_by_keyboard(page)
    press_and_wait(page, "Enter")
    assert server.read_labels() == {first_pair: "900 euros"}


@pytest.mark.parametrize(
    ("choice", "expected_status", "expected_answer"), [("Keep", "Not saved", "😀"), ("Save mine", "Saved", "")]
)
def test_conflict_with_another_client(page, server, choice, expected_status, expected_answer):
    name, question = open_label_screen(page, server)
    [document_id] = [
        entry["id"] for entry in server.get_json(page, "api/documents")["documents"] if name in entry["name"]
    ]
    server.post_json(page, "api/labels", {"document_id": document_id, "question": question, "start": 0, "end": 1})
    page.keyboard.press("n")
    expect(page.locator("#conflict-stored")).to_have_text("😀")
    page.keyboard.press("Enter")  # A repeated key must not resolve the conflict.
    page.get_by_role("button", name=choice).click()
    expect(page.locator("#save-status strong")).to_have_text(expected_status)
    assert server.read_labels() == {(name, question): expected_answer}


def test_token_prompt_and_empty_states_in_a_narrow_window(page, server):
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(server.url)
    page.get_by_placeholder("Token").fill("incorrect")
    page.keyboard.press("Enter")
    expect(page.locator("#token-error")).to_contain_text("rejected")
    page.get_by_placeholder("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expected_texts = {"Label": "Start with a question", "Train": "Add 8 labels", "Table": "No questions yet"}
    for screen_name, expected_text in expected_texts.items():
        page.get_by_role("link", name=screen_name, exact=True).click()
        expect(page.locator(".screen:visible")).to_contain_text(expected_text)
        assert page.evaluate("[document.body, document.querySelector('main')].map(x => x.scrollWidth)") == [380, 380]
    assert page.is_disabled("#train-button")
    page.get_by_role("button", name="1 unreadable").click()
    expect(page.locator("#documents-dialog")).to_contain_text("broken.pdf")


def test_no_answer_and_the_viewer_name_text_that_was_not_searched(page, server):
    def add_fields(**fields):
        return lambda route: route.fulfill(json=route.fetch().json() | fields)

    page.route("**/api/ask", add_fields(answered=False, scanned=[{"document": "scan.pdf", "pages": [2]}]))
    page.route("**/api/documents/*", add_fields(scanned_pages=[2, 3]))
    page.goto(f"{server.url}#token={TOKEN}")
    page.get_by_placeholder("Ask a question").fill("Who is the tenant?")
    page.keyboard.press("Enter")
    expect(page.locator(".screen:visible")).to_contain_text("broken.pdf, scan.pdf (scanned pages)")
    page.get_by_role("button", name="Show unlikely candidates").click()
    expect(page.locator(".screen:visible")).to_contain_text("neither shown nor searched: 2, 3.")


def test_table_pages_and_shows_pending_and_failed_cells(page, server):
    def serve_table(route):
        offset = int(parse_qs(urlsplit(route.request.url).query)["offset"][0])
        cells = [None, {"error": {"message": MARKUP}}]
        rows = [{"document": f"{index}.txt", "cells": cells} for index in range(offset, min(offset + 50, 60))]
        counts = {"document_count": 60, "completed_count": 60, "cell_count": 120}
        route.fulfill(json={"questions": QUESTIONS[:2], "rows": rows, **counts})

    status = server.get_json(page, "api/status") | {"document_count": 60, "questions": QUESTIONS[:2]}
    page.route("**/api/status", lambda route: route.fulfill(json=status))
    page.route("**/api/table?*", serve_table)
    page.goto(f"{server.url}#token={TOKEN}")
    page.get_by_role("link", name="Table").click()
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#table-range")).to_have_text("51–60 of 60")
    assert page.locator("tbody tr").last.locator("th, td").all_text_contents() == ["59.txt", "Pending", MARKUP]
    assert (page.text_content("#table-summary"), page.is_disabled("#next-rows")) == ("Answered 60 of 120", True)
