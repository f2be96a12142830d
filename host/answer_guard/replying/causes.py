"""What a client is told of an exception. Python's own words, such as a bare key, would tell it nothing."""

from pydantic_core import ValidationError

UNREADABLE = "The server cannot use this request. Compare its messages and options with the reference of its API."
FAILED = "The server failed on this request. Its journal has the cause."
SLIPS = (ArithmeticError, AssertionError, AttributeError, LookupError, NameError, RecursionError, TypeError)


def in_words(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        wrong = error.errors(include_input=False)[:3]
        return "A validation error at " + "; ".join(
            f"`{'.'.join(map(str, each['loc']))}`: {each['msg']}" for each in wrong
        )
    return UNREADABLE if isinstance(error, SLIPS) else str(error) or UNREADABLE
