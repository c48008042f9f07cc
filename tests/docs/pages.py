"""Reads the documentation's pages: their fenced blocks, their headings and their links."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^( *)(`{3,}|~{3,})(.*)\n((?s:.*?))^ *\2 *$", re.MULTILINE)
EXCUSE = re.compile(r"<!-- not run: (\S.*) -->\n *\Z")
TOKEN = re.compile(r" ?\.\.\. ?|AMD EPYC|\d+(?:\.\d+)?(?: [nµm]?s\b)?|.")


@dataclass(frozen=True)
class Block:
    path: Path
    line: int  # of its first line of text
    language: str
    name: str
    text: str
    excuse: str

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line - 1}"


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")
        source = path.read_text(encoding="utf-8")
        self.blocks = [self._block(source, fence) for fence in FENCE.finditer(source)]
        self.prose = FENCE.sub(lambda fence: "\n" * fence[0].count("\n"), source)

    def _block(self, source: str, fence: re.Match[str]) -> Block:
        indent, _, label, text = fence.groups()
        language, _, name = label.strip().partition(" ")
        before = source[: fence.start()]
        excuse = EXCUSE.search(before)
        text = re.sub(f"(?m)^{indent}", "", text)
        line = before.count("\n") + 2
        return Block(self.path, line, language, name, text, excuse[1] if excuse else "")

    def unnamed(self, *languages: str) -> list[Block]:
        """The blocks that run with no companion."""
        return [b for b in self.blocks if b.language in languages and not b.name and not b.excuse]

    def output_of(self, block: Block) -> Block | None:
        following = self.blocks[self.blocks.index(block) + 1 :][:1]
        return following[0] if following and following[0].language == "output" else None

    def anchors(self) -> set[str]:
        """As GitHub makes them."""
        seen: Counter[str] = Counter()
        anchors = set()
        for heading in re.findall(r"(?m)^#+ +(.*)", self.prose):
            words = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading).strip().lower()
            anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
            anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
        return anchors

    def links(self) -> list[tuple[int, Path, str]]:
        """The line, the file and the anchor of each link that stays in the project."""
        links = []
        for number, line in enumerate(self.prose.splitlines(), 1):
            for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", line)):
                if "://" not in target:
                    file, _, anchor = target.partition("#")
                    path = (self.path.parent / file).resolve() if file else self.path
                    links.append((number, path, anchor))
        return links


def all_pages() -> list[Page]:
    return [Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]]


def pattern_of(shown: str, exact_numbers: bool = False) -> str:
    """An expression, in both Python's syntax and POSIX's, for the text that `shown` stands for.

    It is to be searched for in text whose runs of white space have each become one space.
    """
    pattern = ""
    for token in TOKEN.findall(" ".join(shown.split())):
        if token.strip() in ("...", "AMD EPYC"):
            pattern += ".*"
        elif token[0].isdigit() and not exact_numbers:
            pattern += "[0-9]+(\\.[0-9]+)?" + (" (ns|µs|us|ms|s)" if " " in token else "")
        else:
            pattern += re.sub(r"[.\[\\()*+?{|^$]", r"\\\g<0>", token)
    return pattern


def compare(shown: str, printed: str, place: str, exact: bool = False) -> None:
    find = re.fullmatch if exact else re.search
    if not find(pattern_of(shown, exact), " ".join(printed.split())):
        raise AssertionError(f"{place}: the page shows\n{shown}\nbut this was printed\n{printed}")
