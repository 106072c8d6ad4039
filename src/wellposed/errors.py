"""The errors that users can cause. The command turns each into one message and exit status 2."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A description, file or option that cannot be used. The message names the cause.

    Example:
        try:
            wellposed.load("clevr").parse("a red cub")
        except wellposed.InputError as error:
            print(error)
    """

    description: object = None  # the one at fault, when a call was given several


class ImpossibleDescription(InputError):
    """An `InputError` for a description that no picture can satisfy.

    Example:
        try:
            wellposed.load("clevr").parse("a small cube bigger than a ball")
        except wellposed.ImpossibleDescription as error:
            print(error)
    """


class Diverged(InputError):
    """An `InputError` for training that went wrong in its numbers. Nothing of the result is saved.

    Example:
        try:
            wellposed.train("data", "model")
        except wellposed.Diverged as error:
            print(error)
    """


@contextmanager
def about(description: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.description = description
        raise


def first_line(error: BaseException) -> str:
    """Another library's message, cut to fit in one of ours."""
    return str(error).strip().partition("\n")[0][:300]
