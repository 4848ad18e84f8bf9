"""The errors and warnings that streamgl raises on purpose."""


class StreamglError(Exception):
    """A fault that the user can act on. The command line prints it without a traceback."""


class InputError(StreamglError, ValueError):
    """A parameter, reading or file that cannot be used. The message names the cause and the place."""


class CheckpointError(StreamglError, ValueError):
    """A checkpoint that is damaged, too new, or of another kind than was asked for."""


class TooLargeError(StreamglError, MemoryError):
    """A request refused before allocating, because it would not fit in memory."""


class ConvergenceWarning(RuntimeWarning):
    """A solve stopped above its tolerance. The graph's `error_bound` is still true."""
