"""A build backend that hands each request to the project at the repository's root."""

import importlib
import os
from pathlib import Path

# Each request has a process of its own, and a backend takes the current folder for the project.
os.chdir(Path(__file__).resolve().parents[2])
_backend = importlib.import_module("scikit_build_core.build")


def __getattr__(name: str) -> object:
    return getattr(_backend, name)
