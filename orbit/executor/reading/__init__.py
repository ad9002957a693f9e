"""From whatever a model wrote to fills for a file's holes."""

from orbit.executor.reading.reader import read_reply
from orbit.executor.reading.stream import file_ended, function_ended

__all__ = ["file_ended", "function_ended", "read_reply"]
