"""Exporting a model, and loading it by Hub id from a mock Hub on loopback."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from tiny_models import build_rows

import qarr
from qarr.models.config import read_model_config

ROWS = [row | {"id": f"private-{row['id']}"} for row in build_rows(4)]
QUESTION, CONTEXT = "Which town has the pier?", "The pier stands in Port Ellen."
DECODINGS = ("generate", "head")
LOAD_SCRIPT = f"""
import json, qarr
readers = [qarr.Reader.load("acme/reader", decoding=name, device="cpu", precision="fp32") for name in {DECODINGS}]
print(json.dumps([(repr(reader.config), reader.answer({QUESTION!r}, {CONTEXT!r}).to_dict()) for reader in readers]))
"""


@pytest.fixture(scope="module")
def trained_run(get_tiny_model_directory, tmp_path_factory):
    """A run that has a template other than the default, a span head and a calibration."""
    options = {"template": "t5-native", "head": "qase", "calibration_data": build_rows(16, 100), "max_steps": 1}
    return qarr.finetune(get_tiny_model_directory("t5"), ROWS, out=tmp_path_factory.mktemp("run"), **options)


@pytest.fixture
def hub_url(tmp_path):
    """Serves the files of ./upload as those of every repository."""

    class HubHandler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = tmp_path / "upload" / Path(self.path).name
            content = path.read_bytes() if path.is_file() else b""
            self.send_response(200 if path.is_file() else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("Content-Length", str(len(content)))
            if path.is_file():
                self.send_header("ETag", hashlib.sha256(content).hexdigest())
            else:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_model_loaded_by_hub_id_keeps_its_template_calibration_and_head(trained_run, hub_url, tmp_path):
    config = read_model_config(qarr.export(trained_run, "upload") / "qarr-model.json")
    assert (config.template.name, config.head, bool(config.calibration)) == ("t5-native", "qase", True)
    # huggingface_hub reads its endpoint on import, so only a new process is sure to contact no other host.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "HUGGING"))}
    environment |= {"HF_ENDPOINT": hub_url, "HF_HOME": str(tmp_path / "cache"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    environment |= {"no_proxy": "127.0.0.1"}
    result = subprocess.run([sys.executable, "-c", LOAD_SCRIPT], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    readers = [qarr.Reader.load(trained_run, decoding=name, device="cpu", precision="fp32") for name in DECODINGS]
    expected = [[repr(config), reader.answer(QUESTION, CONTEXT).to_dict()] for reader in readers]
    assert json.loads(result.stdout) == expected


def test_an_export_has_only_the_model(trained_run, run_cli, tmp_path):
    source = shutil.copytree(trained_run.path, tmp_path / "my-model")
    (source / "labels.csv").write_text("private")
    (source / "README.md").write_text("Edited.")
    result = run_cli("export", "--model", source, "--out", "new/upload", "--json")
    assert json.loads(result.stdout)["files"] == [
        *("README.md", "config.json", "generation_config.json", "model.safetensors", "qarr-head.safetensors"),
        *("qarr-model.json", "tokenizer.json", "tokenizer_config.json"),
    ]
    assert [path.name for path in Path("new").iterdir()] == ["upload"]
    assert Path("new/upload/README.md").read_text() == "Edited."
    config = read_model_config(source / "qarr-model.json")
    private_values = ["private-q", str(tmp_path.parent), *config.history[0].fingerprints]
    content = b"".join(path.read_bytes() for path in Path("new/upload").iterdir())
    assert not [value for value in private_values if value.encode() in content]
    exported_config = read_model_config(Path("new/upload/qarr-model.json"))
    assert replace(exported_config, base=config.base, history=config.history) == config


def test_kept_fingerprints_still_detect_trained_questions(trained_run):
    directory = qarr.export(trained_run, "upload", keep_fingerprints=True)
    assert qarr.evaluate(directory, ROWS + build_rows(1, 200))["left_out"] == len(ROWS)


def test_the_export_of_a_0_5_0_model_gets_a_card():
    stored_directory = Path(__file__).parents[1] / "stored/0.5.0/head-lora"
    directory = qarr.export(shutil.copytree(stored_directory, "old"), "upload")
    assert "| finetune | labels.csv | 20 |" in (directory / "README.md").read_text()
    assert qarr.Reader.load(directory, decoding="head").config.head == "qase"


def test_an_invalid_export_writes_nothing(trained_run, run_cli):
    (damaged_directory := shutil.copytree(trained_run.path, Path("damaged"))).joinpath("model.safetensors").unlink()
    for model, out, expected_message in [
        ("t5-small", "upload", "t5-small has no qarr-model.json"),
        (damaged_directory, "upload", "model.safetensors is missing"),
        (trained_run.path, damaged_directory, "exists already"),
    ]:
        result = run_cli("export", "--model", model, "--out", out)
        assert (result.returncode, expected_message in result.stderr) == (2, True), result.stderr
    assert list(Path().iterdir()) == [damaged_directory]


def test_a_copy_without_its_model_config_is_reported(trained_run, run_cli):
    shutil.copytree(trained_run.path, "weights", ignore=shutil.ignore_patterns("qarr-*"))
    Path("pier.txt").write_text(CONTEXT)
    assert "qarr-model.json was not found" in run_cli("answer", "--model", "weights", QUESTION, "pier.txt").stderr
