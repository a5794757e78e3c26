"""Reading a table from any of the files that people keep one in."""

from survforest.data.files.reader import read_chunks, read_table
from survforest.data.files.request import Chunk, Request

__all__ = ["Chunk", "Request", "read_chunks", "read_table"]
