#!/usr/bin/env python3
"""Writes the API reference for C and C++, from the headers, with Doxygen.

The headers have plain comments. Doxygen is given copies in which those have become its own kind.
"""

import argparse
import functools
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE_FOLDERS = ["include", "bindings/cpp/include"]
COMMENT = r"/\*(?:[^*]|\*(?!/))*\*/|//[^\n]*(?:\n *//[^\n]*)*"
NAME = r"(?<=^#define )\w+|\boperator\b|\b(?!decltype|sizeof|void)\w+(?=\((?!\*))"
STRING = r'"(?:\\.|[^"\\\n])*"'


def plain_text(comment: str) -> str:
    if comment.startswith("//"):
        return re.sub(r"^ *// ?", "", comment, flags=re.M)
    return re.sub(r"\n *\* ?", "\n", comment[2:-2].strip())


@functools.cache
def linkable_names() -> set[str]:
    """The C functions and enumerators, which Doxygen links only when asked."""
    code = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
    pattern = (
        r"^(?:GB_API|static inline) [^(]*\b(gb_\w*[^\W_])\(|^ +(?:X\()?(GB_\w+)(?: =|, \d+, \")"
    )
    return {function or value for function, value in re.findall(pattern, code, re.M)}


def link(name: re.Match[str]) -> str:
    return f"::{name[0]}" if name[0] in linkable_names() else name[0]


def mark_up(text: str) -> str:
    """Doxygen's spelling of prose, `code` and indented paragraphs."""
    paragraphs = []
    for paragraph in text.split("\n\n"):
        if paragraph.startswith("  "):
            kind = "code" if re.search(r"\w\(", paragraph) else "verbatim"
            paragraphs.append(f"@{kind}\n{textwrap.dedent(paragraph)}\n@end{kind}")
        else:
            escaped = re.sub(r'([\\@&$#<>%"]|---?)', r"\\\1", paragraph)
            escaped = re.sub(r"(?<![\w`:.])(gb|GB)_\w+\b(?![(`*]|: *$)", link, escaped)
            paragraphs.append(re.sub(r"`([^`]*)`", r"<tt>\1</tt>", escaped))
    return "\n\n".join(paragraphs)


def promote_trailing(line: str) -> str:
    def promote(found: re.Match[str]) -> str:
        return found[0] if found[0][0] == '"' else f"/**< {mark_up(plain_text(found[0]))} */"

    return re.sub(f"{STRING}|{COMMENT}", promote, line)


def declarations(lines: list[str]) -> Iterator[tuple[int, str]]:
    """The line and name of each function or macro, in the run of them that `lines` begins with."""
    indent = len(lines[0]) - len(lines[0].lstrip())
    start = None
    for at, line in enumerate(lines[:-1]):
        code = re.sub(COMMENT, "", line).rstrip()
        if start is None:
            if not code or not re.match(rf" {{{indent}}}[\w#~\[]", code) or code.endswith(":"):
                return
            start = at
        is_macro = re.match(r"#|GB_\w+\(", lines[start])
        whole = " ".join(lines[start : at + 1])
        is_open = whole.count("{") > whole.count("}") or lines[at + 1].strip() == "{"
        is_over = not code.endswith("\\") if is_macro else code.endswith((";", "}")) and not is_open
        if is_over:
            name = re.search(NAME, whole.partition("{")[0])
            if name is None:
                return
            yield start, name[0]
            start = None


def promote(header: str) -> str:
    private = r"^namespace ((?:\w+::)?detail)$.*?// namespace \1$"
    header = re.sub(private, "", header, flags=re.M | re.S)
    header = re.sub(r"/\* (clang-format|NOLINT).*?\*/|// *(NOLINT|namespace).*", "", header)
    # Doxygen would expand the list of statuses, but lose their texts.
    statuses = re.findall(rf"X\((GB_\w+), (\d+), ({STRING})\)", header)
    listed = "".join(f"{name} = {value}, /* {text[1:-1]} */\n" for name, value, text in statuses)
    header = header.replace("GB_STATUS_LIST(GB_STATUS_ENUMERATOR)", listed)

    pieces = re.split(rf"^ *({COMMENT}) *\n", header, flags=re.M)
    output, section_end = [f"/** @file\n{mark_up(plain_text(pieces[1]))} */"], ""
    for comment, code in zip(["", *pieces[3::2]], pieces[2::2], strict=True):
        text = plain_text(comment)
        lines = code.split("\n")
        starts = dict(declarations(lines))
        section = re.match(r"---- (.*?) ----(.*)", text, re.S)
        if section or (text and not lines[0]):
            title, text = section.groups() if section else ("", text)
            starts = {}
            if "GB_END_C" in header:  # In C++, classes do that job.
                output += [section_end, f"/** @name {title}\n{mark_up(text)}\n@{{ */"]
                section_end = "/** @} */"
        else:
            starts = starts or {0: ""}
        names = {
            f"{name}()": 0 for name in starts.values() if name.islower() and name != "operator"
        }
        if len(names) > 1:
            text += f"\n\nThis describes {', '.join(names)}."
        for at, line in enumerate(lines):
            if at in starts and text:
                output.append(f"/** {mark_up(text)} */")
            if line.startswith("GB_END_C"):
                output.append(section_end)
                section_end = ""
            output.append(promote_trailing(line))
    return "\n".join(output)


def main() -> int | str:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "build/reference", metavar="FOLDER")
    parser.add_argument("--include", type=Path, action="append", metavar="FOLDER")
    given = parser.parse_args()
    given.output.mkdir(parents=True, exist_ok=True)
    common = (ROOT / "include/gpubridge/common.h").read_text()
    with tempfile.TemporaryDirectory() as scratch:
        for folder in given.include or [ROOT / name for name in INCLUDE_FOLDERS]:
            for path in folder.rglob("*.h*"):
                copy = Path(scratch, path.relative_to(folder))
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(promote(path.read_text()))
        settings = {
            "HEADERS": scratch,
            "OUTPUT": str(given.output.resolve()),
            "VERSION": ".".join(re.findall(r"#define GB_VERSION_\w+ (\d+)", common)),
        }
        try:
            done = subprocess.run(
                ["doxygen"], cwd=ROOT / "docs/reference", env=os.environ | settings
            )
        except FileNotFoundError:
            return "reference.py: install doxygen first"
    if done.returncode == 0:
        print(given.output / "html/index.html")
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
