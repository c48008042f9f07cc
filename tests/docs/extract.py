"""Writes the pages' named blocks as files, for the programs in fragments/.

usage: extract.py FOLDER
"""

import hashlib
import re
import sys
from pathlib import Path

from pages import ROOT, Block, all_pages, pattern_of

# What cannot be inside a function: an include, or a definition that starts and ends in column 0.
DEFINITIONS = re.compile(
    r"(?:\s*(?:/\*(?:(?!\*/)(?s:.))*\*/\s*|//.*\n\s*)*"
    r"(?:#.*\n"
    r"|(?:typedef|struct|template)\b.*\}.*;.*\n"
    r"|(?:static|typedef|template)\b[^;{]*\{.*\n(?:(?:[ \t].*|\w+:)?\n)*\}.*\n"
    r"|(?:struct|class) \w+ \{.*\n(?:(?:[ \t].*|\w+:)?\n)*\};.*\n"
    r"|\w[^;{=\n]*\([^;{]*\)\n\{\n(?:(?:[ \t].*|\w+:)?\n)*\}\n))*"
)
HEADERS = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("include/gpubridge/*.h"))
GIVE_A_STATUS = set(re.findall(r"GB_API gb_status (\w+)", HEADERS))


def with_checks(code: str) -> str:
    """Has the test fail where the page drops a status that is a failure."""
    for name in sorted(GIVE_A_STATUS.intersection(re.findall(r"(?m)^ *(gb_\w+)\(", code))):
        check = f'must_succeed({name}(__VA_ARGS__), "{name}", __FILE__, __LINE__)'
        code = f"#define {name}(...) {check}\n{code}#undef {name}\n"
    return code


def files_of(block: Block) -> dict[str, str]:
    """Each file's text, by what follows the block's name."""
    files = {"": block.text}
    if block.language in ("c", "cpp"):
        found = DEFINITIONS.match(block.text)
        top = found[0] if found else ""
        line = block.line + top.count("\n")
        files[".top"] = f'#line {block.line} "{block.path}"\n{top}'
        files[".inc"] = with_checks(f'#line {line} "{block.path}"\n{block.text[len(top) :]}')
    elif block.language == "text":
        files[".pattern"] = pattern_of(block.text)
    return files


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def main(folder: Path) -> None:
    files = {
        folder / page.name / (block.name + ending): text
        for page in all_pages()
        for block in page.blocks
        if block.name
        for ending, text in files_of(block).items()
    }
    for path in folder.glob("*/**/*"):
        if path.is_file() and path not in files:
            path.unlink()
    for path, text in files.items():
        write_if_changed(path, text)
    compiled = "".join(text for path, text in files.items() if path.suffix in (".top", ".inc"))
    write_if_changed(folder / "stamp", hashlib.sha256(compiled.encode()).hexdigest())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
