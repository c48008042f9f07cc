"""Runs a page's Python, in the folder that check.py has prepared.

usage: script.py PAGE [COMPANION]; without one, it runs the blocks that have no name.
"""

import ast
import asyncio
import contextlib
import inspect
import io
import sys
from pathlib import Path
from typing import Any

from pages import Block, Page, compare

page = Page(Path(sys.argv[1]))
namespace: dict[str, Any] = {"__name__": "__main__"}


def run(block: Block) -> str:
    source = "\n" * (block.line - 1) + block.text
    code = compile(source, page.path, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        result = eval(code, namespace)
        if inspect.iscoroutine(result):
            asyncio.run(result)
    if output := page.output_of(block):
        compare(output.text, printed.getvalue(), output.place, exact=True)
    return printed.getvalue()


def use(name: str) -> Block:
    (block,) = (block for block in page.blocks if block.name == name)
    (Path(".used") / name).touch()
    return block


def example(name: str) -> str:
    return run(use(name))


def text_of(name: str) -> str:
    return use(name).text


def shown(name: str, text: str) -> None:
    block = use(name)
    compare(block.text, text, block.place)


if len(sys.argv) > 2:
    namespace.update(example=example, shown=shown, block=text_of)
    exec(compile(Path(sys.argv[2]).read_bytes(), sys.argv[2], "exec"), namespace)
else:
    for unnamed in page.unnamed("python"):
        run(unnamed)
