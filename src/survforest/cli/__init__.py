"""The command line: each command parses, calls the library and prints.

So that `--help` is quick, modules here import the library inside the functions that use it.
"""

from survforest.cli.running import main, run

__all__ = ["main", "run"]
