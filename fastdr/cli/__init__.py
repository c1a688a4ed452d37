"""The `fastdr` command. Data goes to stdout; messages, and errors of one line, to stderr."""

import os
import sys
import warnings
from importlib.util import find_spec
from typing import Any


def say(message: Any) -> None:
    """Write one line to stderr, with no control characters from the user's file in it."""
    line = "".join(c if c.isprintable() else "?" for c in " ".join(str(message).split()))
    print(line, file=sys.stderr)


def main(arguments: list[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if missing := [
        name for name in ("click", "duckdb", "skops", "matplotlib") if not find_spec(name)
    ]:
        say(f"error: the command line needs {missing[0]}; in a clone, run: pip install '.[cli]'")
        return 1
    import click

    from fastdr.cli.commands import fastdr

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            fastdr.main(arguments, "fastdr", standalone_mode=False)
    except click.ClickException as error:
        say(f"error: {error.format_message()}")
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        say("error: interrupted")
        return 130
    except BrokenPipeError:  # the reader has had enough; keep the final flush quiet too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ValueError, TypeError, MemoryError, OSError, LookupError) as error:
        say(f"error: {error}")
        return 1
    return 0
