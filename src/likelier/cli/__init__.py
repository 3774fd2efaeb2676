"""The `likelier` command. The library is imported inside each command, so that help is instant."""

import os
import sys
import warnings

from likelier.cli.commands import app
from likelier.cli.terminal import note


def main() -> None:
    """Run a command. A user's mistake ends it with one line and exit status 1."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: note(f"Warning: {message}")
        try:
            app(prog_name="likelier")
        except OSError as error:
            place = "" if error.filename is None else f"{os.fsdecode(error.filename)}: "
            note(f"Error: {place}{error.strerror or error}.")
            sys.exit(1)
        except (ValueError, MemoryError) as error:
            note(f"Error: {error}")
            sys.exit(1)
