import csv
import io
from pathlib import Path

import pytest
from serving import RENT, TENANT, list_labels, post_label, wait_until

import qarr


def wait_for_table(client):
    wait_until(lambda: (table := client.get("/api/table").json())["completed_count"] == table["cell_count"])


def test_labels_override_predictions_and_errors_stay_in_their_cells(start_client):
    client = start_client(questions=[TENANT, "invalid"])
    post_label(client, "oslo.txt", TENANT, "Berg")
    wait_for_table(client)
    [row] = client.get("/api/table", params={"offset": 1, "limit": 1}).json()["rows"]
    assert (row["document"], row["cells"][0]["answer"]) == ("leases/oslo.txt", "Berg")
    assert row["cells"][1]["error"]["message"] == "The question is too long."
    assert client.get("/api/table", params={"limit": 0}).json()["error"]["field"] == "limit"


@pytest.mark.parametrize("extension", ["csv", "xlsx", "jsonl"])
def test_download_is_an_answer_table(start_client, extension):
    client = start_client(questions=[TENANT, RENT])
    post_label(client, "oslo.txt", RENT, "=1+1")
    wait_for_table(client)
    path = Path(f"download.{extension}")
    path.write_bytes(client.get("/api/table/download", params={"format": extension}).content)
    examples = qarr.load_examples(path)
    assert [example.answers[0].texts for example in examples] == [("=1+1",)]
    assert sum("unchecked" in note.reason for note in examples.notes) == 5
    assert list_labels(start_client(path)) == list_labels(client)


def test_incomplete_table_is_downloaded_only_on_request(start_client):
    client = start_client(questions={"tenant": TENANT, "rent": RENT})
    client.service.model.reader.is_running.clear()
    post_label(client, "oslo.txt", RENT, "kroner")
    refusal = client.get("/api/table/download")
    response = client.get("/api/table/download", params={"partial": True, "wide": True})
    client.service.model.reader.is_running.set()
    assert refusal.status_code == 409
    assert list(csv.reader(io.StringIO(response.text))) == [["document", "rent"], ["leases/oslo.txt", "kroner"]]
