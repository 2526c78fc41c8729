"""How a long job says where it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # what is being done, and the part of it that is done


def quietly(task: str, done: float) -> None:
    """A Progress that shows nothing."""
