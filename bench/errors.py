class BenchError(Exception):
    """The run cannot give figures that deserve trust."""


class WrongReply(BenchError):
    """A server answered wrongly, late or not at all."""
