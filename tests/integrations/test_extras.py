import importlib
import sys

import pytest


@pytest.mark.parametrize(("extra", "module"), [("haystack", "haystack"), ("langchain", "langchain_core.documents")])
def test_a_missing_library_names_its_extra(extra, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"qarr.integrations.{extra}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf"pip install '\.\[{extra}\]'"):
        importlib.import_module(f"qarr.integrations.{extra}")
