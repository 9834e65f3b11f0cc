import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

import qarr  # noqa: F401 - it limits the Hub's timeouts, which must precede the import of huggingface_hub.

os.environ.setdefault("OMP_NUM_THREADS", "1")  # The tests already run a process on each core.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
CHROMIUM_FLAGS += ["--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def shared_data():
    """The directory of public data sets that is kept beside the checkout."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return directory


@pytest.fixture
def fault_files(tmp_path):
    """A writable copy of the regression inputs in tests/faults."""
    return shutil.copytree(Path(__file__).parent / "faults", tmp_path / "faults")


@pytest.fixture
def run_cli(capsys, monkeypatch):
    """Runs the command line in this process and returns what a subprocess would."""
    from qarr.cli import main

    def run_command(*args):
        monkeypatch.setattr(sys, "argv", ["qarr", *map(str, args)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        out, err = capsys.readouterr()
        return subprocess.CompletedProcess(args, exit_info.value.code or 0, out, err)

    return run_command


@pytest.fixture(autouse=True)
def _isolate_working_directory(tmp_path, monkeypatch):
    """Keeps ./runs out of the checkout, and the user's settings out of the tests."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QARR_CACHE", str(tmp_path / ".cache"))
    monkeypatch.delenv("QARR_DATA", raising=False)


@pytest.fixture(scope="session")
def get_tiny_model_directory(tmp_path_factory):
    """The directory of a model type's tiny random model, which has the real tokenizer."""
    from tiny_models import build_model

    directory = tmp_path_factory.mktemp("tiny")
    return cache(lambda model_type: build_model(model_type, directory))


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
