"""Fission's calling convention: the function is a Flask view that takes no arguments."""

from .adapter import FissionAdapter
from .app import reopen_setup, start_logging

__all__ = ["FissionAdapter", "reopen_setup", "start_logging"]
