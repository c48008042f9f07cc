#!/usr/bin/env python3
"""Compares the C interface with the baseline in tests/abi/baseline, or records it there.

docs/compatibility.md says what may change. Exit status: 0 done, 1 a difference or a failure.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
TYPES, MACROS = "libgpubridge.abi", "macros.txt"
# Nothing about the machine, and no number that moves when a neighbour is added.
PLAIN = (
    "--no-architecture --no-corpus-path --no-comp-dir-path --no-elf-needed --no-show-locs "
    "--no-parameter-names --no-write-default-sizes --type-id-style hash"
)


def run(*command: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


# ---- Describing the headers ----


def preprocess(include: Path, folder: Path) -> tuple[str, dict[str, str]]:
    """The code of the stable headers and of what they include; and their own macros."""
    headers = [
        path
        for path in sorted((include / "gpubridge").rglob("*.h"))
        if "EXPERIMENTAL" not in path.read_text().partition("*/")[0]
    ]
    (folder / "all.c").write_text("".join(f'#include "{path}"\n' for path in headers))
    output = run(
        os.environ.get("CC", "cc"), "-std=c11", "-E", "-dD", "-I", include, folder / "all.c"
    )
    code, macros, is_stable = [], {}, False
    for line in output.splitlines():
        if place := re.match(r'# \d+ "(.*)"', line):
            is_stable = Path(place[1]) in headers
        elif not line.startswith("#"):
            code.append(line)
        elif is_stable and (macro := re.match(r"#define (GB_\w*[^\W_])\b(\(.*?\))? ?(.*)", line)):
            name, parameters, value = macro.groups()
            if parameters:  # What it expands to may change, but not what it takes.
                macros[name] = re.sub(r"\w+", "_", parameters)
            else:
                is_free = name == "GB_API" or name in ("GB_VERSION_MINOR", "GB_VERSION_PATCH")
                macros[name] = "" if is_free else value.strip()
        elif line.startswith("#undef"):
            macros.pop(line.split()[1], None)
        elif line.startswith("#pragma"):
            code.append(line)
    return "\n".join(code), macros


def make_probe(code: str) -> str:
    """C that exports each public function, and a pointer to each public type.

    abigail sees only what a library's symbols reach. In the real one that takes in private structs,
    and leaves out inline functions and the enums of flags.
    """
    code = re.sub(r'(visibility\("default"\)[^;]*?)(__attribute__[^;]*)?;', r"\1 {}", code)
    for name in re.findall(r"static inline [^(]*\b(gb_\w*[^\W_])\(", code):
        code = re.sub(rf"static inline ([^(]*\b{name}\()", r"\1", code)
        code = re.sub(rf"\b{name}\(", f"inline_{name}(", code)
    code = re.sub(r"\benum(\s*{\s*(GB_\w+))", r"enum gb_with_\2\1", code)
    types = set(re.findall(r"\b(?:struct|union|enum) gb_\w+(?=\s*{)", code))
    types |= set(re.findall(r"(?:}|\btypedef [^;{(]*[ *])\s*(gb_\w+)\s*[;[]", code))
    types |= set(re.findall(r"\btypedef [^;{(]*\(\*(gb_\w+)\)", code))
    return code + "".join(f"\n{name} *type_{name.replace(' ', '_')};" for name in sorted(types))


def describe(include: Path, folder: Path) -> Path:
    """Writes the two files of a baseline into a new folder."""
    folder.mkdir()
    code, macros = preprocess(include, folder)
    (folder / "probe.c").write_text(make_probe(code))
    soname = f"-Wl,-soname,libgpubridge.so.{macros['GB_VERSION_MAJOR']}"
    flags = ["-std=c11", "-g", "-w", "-fPIC", "-shared", "-nostdlib", soname]
    run(os.environ.get("CC", "cc"), *flags, "-o", "probe.so", "probe.c", folder=folder)
    types = run("abidw", *PLAIN.split(), "probe.so", folder=folder)
    # abigail 2.6 compares types by these, which would be stale once additions are taken out.
    (folder / TYPES).write_text(re.sub(r" hash='[^']*'", "", types))
    lines = (f"{name} {value}".strip() + "\n" for name, value in sorted(macros.items()))
    (folder / MACROS).write_text("".join(lines))
    return folder


def describe_revision(revision: str, scratch: Path) -> Path:
    run("git", "archive", "-o", scratch / "then.tar", revision, "include", folder=ROOT)
    shutil.unpack_archive(scratch / "then.tar", scratch)
    return describe(scratch / "include", scratch / "then")


# ---- Comparing ----


def names(parent: ElementTree.Element, path: str) -> set[str]:
    return {element.attrib["name"] for element in parent.iterfind(path)}


def held_by_value(corpus: ElementTree.Element) -> set[str]:
    """The IDs of the types whose size is part of a struct, an array or a call."""
    holders = ("var-decl", "array-type-def", "parameter", "return")
    ids = {element.get("type-id", "") for tag in holders for element in corpus.iter(tag)}
    aliases = [*corpus.iter("typedef-decl"), *corpus.iter("qualified-type-def")]
    while more := {alias.attrib["type-id"] for alias in aliases if alias.get("id") in ids} - ids:
        ids |= more
    return ids


def take_out_additions(old: ElementTree.Element, new: ElementTree.Element) -> list[str]:
    """Removes the enumerators and fields that may be added, and names all that was added.

    A suppression would have abidiff pass over the whole type, with any other change to it.
    """
    symbols = names(new, ".//elf-symbol") - names(old, ".//elf-symbol")
    added = sorted({name[name.find("gb_") :] for name in symbols})
    for enum in new.iter("enum-decl"):
        known = names(old, f".//enum-decl[@name='{enum.get('name')}']/enumerator")
        for enumerator in enum.findall("enumerator") if known else []:
            if enumerator.get("name") not in known:
                enum.remove(enumerator)
                added.append(enumerator.attrib["name"])
    fixed = held_by_value(new)
    for struct in new.iter("class-decl"):
        namesake = f".//class-decl[@name='{struct.get('name')}']"
        before = old.find(namesake + "[@size-in-bits]")
        if before is None and (opaque := old.find(namesake)) is not None:
            struct[:] = []  # No program can have relied on its having no definition.
            struct.attrib = opaque.attrib | {"id": struct.attrib["id"]}
        can_grow = struct.find("data-member[1]/var-decl[@name='struct_size']") is not None
        if before is None or not can_grow or struct.get("id") in fixed:
            continue
        old_size = before.attrib["size-in-bits"]
        for member in struct.findall("data-member"):
            if int(member.attrib["layout-offset-in-bits"]) >= int(old_size):
                struct.remove(member)
                struct.set("size-in-bits", old_size)
                added.append(f"{struct.get('name')}.{member[0].get('name')}")
    return added


def read_macros(folder: Path) -> dict[str, str]:
    return dict(line.partition(" ")[::2] for line in (folder / MACROS).read_text().splitlines())


def compare(old: Path, new: Path) -> tuple[list[str], list[str]]:
    """What breaks, and what is added."""
    tree = ElementTree.parse(new / TYPES)
    added = take_out_additions(ElementTree.parse(old / TYPES).getroot(), tree.getroot())
    tree.write(new / "trimmed.abi")
    # What abidiff calls harmless, such as a renamed field, still stops programs from compiling.
    options = ["--harmless", "--no-added-syms", "--no-default-suppression"]
    done = subprocess.run(
        ["abidiff", *options, old / TYPES, new / "trimmed.abi"], stdout=subprocess.PIPE, text=True
    )
    breaks = [done.stdout or "abidiff failed"] if done.returncode != 0 else []
    before, after = read_macros(old), read_macros(new)
    for name, value in before.items():
        if name not in after:
            breaks.append(f"The macro {name} is gone")
        elif after[name] != value:
            breaks.append(f"The macro {name} changed from {value} to {after[name]}")
    return breaks, added + sorted(after.keys() - before.keys())


def check_library(old: Path, library: Path) -> list[str]:
    corpus = ElementTree.parse(old / TYPES).getroot()
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    missing = names(corpus, "elf-function-symbols/elf-symbol") - set(exported)
    breaks = [f"The library lacks {name}" for name in sorted(missing) if name.startswith("gb_")]
    if f"[{corpus.get('soname')}]" not in run("readelf", "--dynamic", library):
        breaks.append(f"The library's SONAME is not {corpus.get('soname')}")
    return breaks


def perform(given: argparse.Namespace, scratch: Path) -> str | None:
    """Returns what is wrong."""
    old = describe_revision(given.since, scratch) if given.since else given.baseline
    new = describe(given.include.resolve(), scratch / "now")
    is_first = given.action == "update" and not old.exists()
    breaks, added = ([], []) if is_first else compare(old, new)
    if given.library and not is_first:
        breaks += check_library(old, given.library)
    if breaks:
        return "\n".join([*breaks, "This breaks existing programs: see docs/compatibility.md"])
    print("Nothing breaks. Added:", ", ".join(added) or "nothing")
    if given.action == "update":
        given.baseline.mkdir(exist_ok=True)
        for name in (TYPES, MACROS):
            shutil.copyfile(new / name, given.baseline / name)
    elif given.action == "recorded" and added:
        return "The baseline does not protect these yet: run `scripts/abi.py update`, and commit it"
    return None


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "action",
        choices=["check", "recorded", "update"],
        help="check: nothing breaks; recorded: nor is anything added; update: check, then record",
    )
    parser.add_argument("--since", metavar="REVISION", help="compare with its headers instead")
    parser.add_argument("--library", type=Path, help="a libgpubridge.so whose exports to check")
    parser.add_argument("--include", type=Path, default=ROOT / "include", metavar="FOLDER")
    parser.add_argument(
        "--baseline", type=Path, default=ROOT / "tests/abi/baseline", metavar="FOLDER"
    )
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return perform(parser.parse_args(), Path(scratch).resolve())
        except (OSError, subprocess.CalledProcessError, ElementTree.ParseError) as error:
            return f"abi.py: {error}"


if __name__ == "__main__":
    sys.exit(main())
