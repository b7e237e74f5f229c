import inspect

import pytest

import wfkit as wk
from wfkit.evaluation._options import EvaluationOptions


@pytest.mark.parametrize("function", [wk.evaluate, wk.sweep])
def test_every_keyword_is_an_option_with_the_same_default(function):
    """A keyword that the options lack would be dropped without a word."""
    parameters = inspect.signature(function).parameters.values()
    keywords = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    assert keywords == vars(EvaluationOptions())
