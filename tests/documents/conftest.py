import pytest


@pytest.fixture(autouse=True)
def cache_directory(monkeypatch, tmp_path):
    """Use a temporary cache, and return its directory of extracted text."""
    monkeypatch.setenv("QARR_CACHE", str(tmp_path / ".cache"))
    monkeypatch.delenv("QARR_TEXT_CACHE", raising=False)
    return tmp_path / ".cache" / "extracted-text"
