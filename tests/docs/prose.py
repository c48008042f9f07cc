"""Checks what a page's text refers to: files, headings, and the library's names."""

import functools
import re

from pages import ROOT, Page, all_pages


def broken_links(page: Page) -> list[str]:
    problems = []
    for line, path, anchor in page.links():
        if not path.exists():
            problems.append(f"{page.path}:{line}: there is no {path}")
        elif anchor and anchor not in Page(path).anchors():
            problems.append(f"{page.path}:{line}: {path.name} has no heading for #{anchor}")
    return problems


@functools.cache
def known_names() -> frozenset[str]:
    folders = ("include", "src", "backends", "cluster", "bindings")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    names = (re.findall(rb"\b(?:gb|GB)_\w+", path.read_bytes()) for path in files)
    return frozenset(name.decode() for found in names for name in found)


def unknown_names(page: Page) -> list[str]:
    """A name that ends in `_` is a prefix, and is let pass."""
    return [
        f"{page.path}:{number}: the library has no {name}"
        for number, line in enumerate(page.prose.splitlines(), 1)
        for name in re.findall(r"\b(?:gb|GB)_\w*[^\W_]\b", line)
        if name not in known_names()
    ]


@functools.cache
def linked_pages() -> frozenset[str]:
    return frozenset(
        str(path) for page in all_pages() for _, path, _ in page.links() if path != page.path
    )


def problems_in_prose(page: Page) -> list[str]:
    problems = broken_links(page) + unknown_names(page)
    if "```" in page.prose:
        problems.append(f"{page.path}: a fence is not closed")
    if page.name != "README" and str(page.path) not in linked_pages():
        problems.append(f"{page.path}: no other page links to it")
    return problems
