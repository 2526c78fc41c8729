"""The two ways a command fails."""


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cause; the exit status is 2."""


class RunError(RuntimeError):
    """A failure while running; the exit status is 1."""
