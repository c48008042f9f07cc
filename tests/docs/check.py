"""Checks each page's links, runs its examples, and fails if a block is not accounted for.

usage: check.py [PAGE.md]..., with BUILD, CC and CXX set. README.md, beside it, has the rules.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from extract import files_of
from pages import ROOT, Block, Page, all_pages, compare, pattern_of
from prose import problems_in_prose

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["BUILD"])
STANDALONE = ("c", "cpp", "python", "sh", "console", "yaml", "opencl")
FRAGMENTS = "".join(path.read_text(encoding="utf-8") for path in HERE.glob("fragments/*"))


def commands_and_output(block: Block) -> tuple[str, str]:
    """The two parts of a `console` block."""
    command = re.compile(r"(?m)^\$ ((?:.*\\\n)*.*\n)")
    return "".join(command.findall(block.text)), command.sub("...\n", block.text)


class Trial:
    """One page's examples, in a scratch folder."""

    def __init__(self, page: Page, folder: Path) -> None:
        self.page = page
        self.folder = folder
        self.scripts = [HERE / "scripts" / f"{page.name}.{ending}" for ending in ("sh", "py")]
        self.environment = os.environ | {
            "SOURCE": str(ROOT),
            "PYTHON": sys.executable,
            "PYTHONPATH": str(BUILD / "python"),
            "PATH": os.pathsep.join([str(BUILD / "bin"), os.environ["PATH"]]),
            "GPUBRIDGE_POLICY": str(HERE / "cpu.yaml"),
            "XDG_CACHE_HOME": str(folder / ".cache"),
        }
        (folder / ".used").mkdir()
        (folder / ".blocks").mkdir()
        for block in page.blocks:
            self.write(block)

    def write(self, block: Block) -> Path:
        """Writes the files that shell.sh reads."""
        path = self.folder / ".blocks" / (block.name or f"line-{block.line}")
        text, shown = block.text, block.text if block.language == "text" else ""
        if block.language == "console":
            text, shown = commands_and_output(block)
        path.write_text(text, encoding="utf-8")
        if shown:
            Path(f"{path}.pattern").write_text(pattern_of(shown), encoding="utf-8")
        if output := self.page.output_of(block):
            exact = f"^ ?{pattern_of(output.text, exact_numbers=True)} ?$"
            Path(f"{path}.pattern").write_text(exact, encoding="utf-8")
        if "." in block.name:
            (self.folder / block.name).write_text(text, encoding="utf-8")
        return path

    def run(self, place: object, *command: str | Path) -> str:
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=500,
        )
        if done.returncode != 0:
            unfinished = self.folder / ".printed"
            rest = unfinished.read_text(errors="replace") if unfinished.exists() else ""
            raise AssertionError(f"{place}: failed\n{done.stdout}{done.stderr}{rest}")
        return done.stdout

    def run_program(self, block: Block) -> None:
        source = self.folder / f".program.{block.language}"
        source.write_text(f'#line {block.line} "{block.path}"\n{block.text}', encoding="utf-8")
        compiler = [os.environ["CC"], "-std=c11"]
        if block.language == "cpp":
            compiler = [os.environ["CXX"], "-std=c++17", f"-I{ROOT}/bindings/cpp/include"]
        flags = ["-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror", f"-I{ROOT}/include"]
        libraries = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lgpubridge", "-lm"]
        self.run(block.place, *compiler, *flags, source, "-o", ".program", *libraries)
        printed = self.run(block.place, "./.program")
        if output := self.page.output_of(block):
            compare(output.text, printed, output.place, exact=True)

    def run_shell(self, place: object, script: str, *arguments: Path) -> None:
        self.run(place, "bash", "-c", f'source "$0"; {script}', HERE / "shell.sh", *arguments)

    def run_python(self, *companion: Path) -> None:
        if any(b.language == "python" for b in self.page.blocks) and not has_bindings():
            print(f"{self.page.path}: its Python is skipped, since GPUBRIDGE_PYTHON is off")
            for block in self.page.blocks:
                if companion and f'"{block.name}"' in companion[0].read_text(encoding="utf-8"):
                    (self.folder / ".used" / block.name).touch()
            return
        script = HERE / "script.py"
        self.run(self.page.path, sys.executable, script, self.page.path, *companion)

    def run_all(self) -> None:
        page = self.page
        for block in page.unnamed("yaml"):
            self.run(block.place, "gpubridge", "policy", self.write(block))
        for block in page.unnamed("opencl"):
            self.run(block.place, "gpubridge", "compile", self.write(block))
        for block in page.unnamed("c", "cpp"):
            self.run_program(block)
        if blocks := page.unnamed("sh", "console"):
            self.run_shell(page.path, "; ".join(f"example line-{b.line}" for b in blocks))
        if page.unnamed("python"):
            self.run_python()
        shell, python = self.scripts
        if shell.exists():
            self.run_shell(shell, 'source "$1"', shell)
        if python.exists():
            self.run_python(python)

    def is_accounted_for(self, block: Block) -> bool:
        if block.excuse:
            return True
        if block.language == "output":
            before = [b for b in self.page.blocks if self.page.output_of(b) == block]
            return any(is_compared_with_output(b) for b in before)
        if not block.name:
            return block.language in STANDALONE
        name = f"{self.page.name}/{block.name}"
        parts = [f'#include "{name}{ending}"' for ending in code_parts(block)]
        if f'"{name}"' in FRAGMENTS or parts and all(part in FRAGMENTS for part in parts):
            return True
        if "." in block.name:
            users = [path.read_text(encoding="utf-8") for path in self.scripts if path.exists()]
            users += [b.text for b in self.page.blocks if b != block and not b.excuse]
            return any(block.name in text for text in users)
        return (self.folder / ".used" / block.name).exists()


def code_parts(block: Block) -> list[str]:
    """Which of .top and .inc have more than their #line."""
    files = files_of(block)
    return [end for end in (".top", ".inc") if files.get(end, "").partition("\n")[2].strip()]


def has_bindings() -> bool:
    return os.environ.get("WITH_PYTHON") == "1"


def is_compared_with_output(block: Block) -> bool:
    is_program = block.language in ("c", "cpp") and not block.name
    return not block.excuse and (is_program or block.language in ("python", "sh"))


def problems_of(page: Page) -> list[str]:
    problems = problems_in_prose(page)
    names = [block.name for block in page.blocks]
    for block in page.blocks:
        if block.name and names.count(block.name) > 1:
            problems.append(f"{block.place}: another block is named {block.name}")
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(page, Path(folder))
        try:
            trial.run_all()
        except AssertionError as error:
            return [*problems, str(error)]
        for skipped in trial.folder.glob(".skipped"):
            print(page.path, skipped.read_text(encoding="utf-8"), end="")
        return problems + [
            f"{block.place}: nothing runs this block: see tests/docs/README.md"
            for block in page.blocks
            if not trial.is_accounted_for(block)
        ]


def main(paths: list[str]) -> int:
    pages = [Page(Path(path).resolve()) for path in paths] or all_pages()
    failures = 0
    for page in pages:
        problems = problems_of(page)
        print(*problems, f"[{'  FAILED  ' if problems else '       OK '}] {page.name}", sep="\n")
        sys.stdout.flush()
        failures += bool(problems)
    if failures:
        print(f"[  FAILED  ] {failures} test(s)")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
