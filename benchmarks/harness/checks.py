"""Checks of the arguments that `run` and `manners.py` share. Each fails as wrong usage."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def check_cmt(parser: argparse.ArgumentParser, cmt: str) -> None:
    if shutil.which(cmt) is None:
        parser.error(f"cannot find {cmt}: give its path with --cmt")


def check_output(parser: argparse.ArgumentParser, output: Path | None) -> None:
    """Before anything is measured, so that no result is lost."""
    try:
        if output:
            output.open("a").close()
    except OSError as error:
        parser.error(f"cannot write {output}: {error.strerror}")
