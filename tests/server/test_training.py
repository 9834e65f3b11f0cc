"""The child process is the real launcher, with a script in place of the `train` command."""

import json
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import psutil
import pytest
from serving import RENT, TENANT, TIMEOUT_SECONDS, post_label, wait_until

import qarr

SCRIPT = """
import json, os, runpy, shutil, sys, time
from pathlib import Path

def train(*args, **kwargs):
    options = dict(zip(sys.argv[1::2], sys.argv[2::2]))
    shutil.copytree(Path(options["--data"]).parent, "snapshot", dirs_exist_ok=True)
    Path("started.json").write_text(json.dumps(options | {"pid": os.getpid()}))
    Path(options["--out"]).mkdir()
    print("35% Cross-validating", file=sys.stderr, flush=True)
    while not Path("outcome").exists():
        time.sleep(0.02)
    if Path("outcome").read_text() == "failure":
        sys.exit("Error: Too few labels.")
    Path(options["--out"], "config.json").touch()
    scores = {"f1_before": 40, "f1_after": 60, "interval_before": [30, 50], "interval_after": [50, 70]}
    print(json.dumps(scores | {"summary": ["Better."]}))

run_module, runpy.run_module = runpy.run_module, train
run_module("qarr.server.training_process", run_name="__main__")
"""


@pytest.fixture
def client(start_client, monkeypatch):
    monkeypatch.setattr("qarr.server.training.TRAIN_COMMAND", (sys.executable, "-c", SCRIPT))
    client = start_client()
    post_label(client, "oslo.txt", TENANT, "Ada Berg")
    post_label(client, "lyon.txt", RENT, "")
    for number in range(6):
        post_label(client, "lyon.txt", f"Question {number}?", "Luc")
    return client


def wait_for_status(client, key, value):
    return wait_until(lambda: (status := client.get("/api/training").json())[key] == value and status)


def get_served_model(client):
    return client.post("/answer", json={"question": TENANT}).json()["generated"]


@pytest.mark.parametrize(
    ("names", "answer", "expected"),
    [([], "", "at least 8"), (["oslo.txt", "lyon.txt"], "", "have an answer"), (["oslo.txt"], "The", "one document")],
)
def test_insufficient_labels_are_refused_without_a_process(start_client, names, answer, expected):
    client = start_client()
    for name, number in product(names, range(8)):
        post_label(client, name, f"Question {number}?", answer)
    response = client.post("/api/training", json={})
    assert (response.status_code, expected in response.json()["error"]["message"]) == (409, True)
    assert not Path("labels-models").exists()


def test_model_is_switched_and_resumed_and_always_trained_from_the_base(client, start_client):
    client.post("/api/training", json={"minutes": 2})
    assert wait_for_status(client, "percent", 35)["message"] == "Cross-validating"
    assert client.post("/api/training", json={}).status_code == 409
    assert get_served_model(client) == "owner/base"
    first, second, *_ = qarr.load_examples("snapshot/labels.jsonl")
    assert (first.id, first.answers) == ("1 in leases/oslo.txt", (qarr.Answer((qarr.Span("Ada Berg", 14, 22),)),))
    assert second.answers == ()
    Path("outcome").touch()
    result = wait_for_status(client, "state", "succeeded")["result"]
    assert (get_served_model(client), result["f1_after"], result["label_count"]) == (result["path"], 60, 8)
    assert get_served_model(start_client()) == result["path"]
    assert get_served_model(start_client(resume=False)) == "owner/base"
    assert get_served_model(start_client(model="owner/other")) == "owner/other"

    client = start_client(model=result["path"])
    client.post("/api/training", json={})
    new_path = wait_for_status(client, "state", "succeeded")["result"]["path"]
    assert json.loads(Path("started.json").read_text())["--model"] == "owner/base"
    shutil.rmtree(new_path)
    assert get_served_model(start_client()) == result["path"]


def test_cancel_and_failure_leave_no_process_or_files(client):
    client.post("/api/training", json={})
    wait_for_status(client, "percent", 35)
    assert client.post("/api/training/cancel", json={}).json()["state"] == "cancelled"
    assert not psutil.pid_exists(json.loads(Path("started.json").read_text())["pid"])
    Path("outcome").write_text("failure")
    client.post("/api/training", json={})
    assert wait_for_status(client, "state", "failed")["message"] == "Too few labels."
    assert list(Path("labels-models").iterdir()) == []
    assert get_served_model(client) == "owner/base"


def test_process_exits_when_its_parent_is_killed():
    Path("inputs").mkdir()
    command = [sys.executable, "-c", SCRIPT, "--data", "inputs/labels.jsonl", "--out", "model"]
    parent_script = f"from subprocess import *; Popen({command!r}, stdin=PIPE, start_new_session=True).wait()"
    with subprocess.Popen([sys.executable, "-c", parent_script], stderr=subprocess.PIPE) as parent:
        assert parent.stderr.readline().startswith(b"35%")
        parent.kill()
        assert parent.communicate(timeout=TIMEOUT_SECONDS)[1] == b""  # The child holds the pipe open until it exits.
