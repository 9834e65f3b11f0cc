from functools import cache

import pytest
from answer_tables import QUESTIONS, write_lease

import qarr


@pytest.fixture(scope="session")
def load_cached_reader():
    return cache(qarr.Reader.load)


@pytest.fixture
def run_extract(get_tiny_model_directory, load_cached_reader, monkeypatch):
    """Extracts from three leases with a tiny model that always answers."""
    monkeypatch.setattr(qarr.Reader, "load", load_cached_reader)
    for index in range(3):
        write_lease(index)

    def extract_answers(out, questions=QUESTIONS, documents="leases", model_type="roberta", **options):
        model = get_tiny_model_directory(model_type)
        return qarr.extract(questions, documents, out, model=model, **{"no_answer_threshold": 1} | options)

    return extract_answers
