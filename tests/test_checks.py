import inspect
from operator import attrgetter

import pytest

import qarr
from qarr import QarrError
from qarr.validation import reject_unknown_keywords


@reject_unknown_keywords
def multiply_sizes(row_count, *, batch_size=2):
    return row_count * batch_size


def test_valid_keywords_and_the_signature_are_preserved():
    assert multiply_sizes(row_count=3, batch_size=4) == 12
    assert list(inspect.signature(multiply_sizes).parameters) == ["row_count", "batch_size"]


@pytest.mark.parametrize(
    ("keyword", "expected_hint"),
    [("batchsize", "Did you mean 'batch_size'"), ("zzz", "Valid keywords: batch_size, row_count")],
)
def test_unknown_keyword_is_named_with_a_hint(keyword, expected_hint):
    with pytest.raises(QarrError, match=f"'{keyword}'. {expected_hint}"):
        multiply_sizes(3, **{keyword: 1})


def test_function_with_variadic_keywords_is_unchanged():
    def count_options(**options):
        return len(options)

    assert reject_unknown_keywords(count_options) is count_options


@pytest.mark.parametrize("name", [*(name for name in qarr.__all__ if name[0].islower()), "Reader.load"])
def test_public_function_rejects_a_mistyped_keyword(name):
    function = attrgetter(name)(qarr)
    required_arguments = [
        "unused"
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and parameter.default is parameter.empty
    ]
    with pytest.raises(QarrError, match="Unknown keyword argument 'max_stepz'"):
        function(*required_arguments, max_stepz=1)
