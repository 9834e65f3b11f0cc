import os

import pytest

import qarr

# Haystack reads its variables on import, and LangChain uses the first of these that is set.
os.environ |= dict.fromkeys(("HAYSTACK_TELEMETRY_ENABLED", "HAYSTACK_AUTO_TRACE_ENABLED"), "false")
os.environ |= {f"{name}_TRACING{suffix}": "false" for name in ("LANGSMITH", "LANGCHAIN") for suffix in ("", "_V2")}


@pytest.fixture(scope="session")
def reader_options():
    """With these, a tiny random model always answers, and batching does not change its rounding."""
    return {"no_answer_threshold": 1, "precision": "fp32"}


@pytest.fixture(scope="session")
def reader(get_tiny_model_directory, reader_options):
    return qarr.Reader.load(get_tiny_model_directory("roberta"), device="cpu", **reader_options)
