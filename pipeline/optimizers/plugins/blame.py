"""Finds the place in the user's code that a message should point to."""

import inspect
import traceback
from collections.abc import Callable
from typing import Any

from pipeline.optimizers.plugins.origin import is_users


def describe_function(function: Callable[..., Any]) -> str:
    """The file and line where a function, a partial one or a callable object is defined."""
    inner = inspect.unwrap(getattr(function, "func", function))
    code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)
    return f"{code.co_filename}, line {code.co_firstlineno}" if code else repr(function)


def describe_error(error: BaseException) -> str:
    """An exception as a sentence, with the last line of the user's code that led to it."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_users(frame.f_globals.get("__name__", "__main__"))
    ]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places, message = [(error.filename, error.lineno)], error.msg
    place = " in {}, line {}".format(*places[-1]) if places else ""
    return f"{type(error).__name__}{place}: {message.rstrip('.')}."
