"""The Hub's timeouts stay within what a socket accepts."""

import os
import selectors
import socket

import pytest

from qarr.network import limit_hub_timeouts


@pytest.mark.parametrize(("value", "expected"), [("1500000000", "2000000"), ("300", "300"), ("", "")])
def test_only_an_overflowing_hub_timeout_is_lowered(value, expected, monkeypatch):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", value)
    limit_hub_timeouts()
    assert os.environ["HF_HUB_ETAG_TIMEOUT"] == expected
    sender, receiver = socket.socketpair()
    with sender, receiver, selectors.DefaultSelector() as selector:
        selector.register(sender, selectors.EVENT_WRITE)
        assert selector.select(int(expected or 0))
