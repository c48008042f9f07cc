"""Makes a page with the real command, and reads it as a browser would."""

import json
from html.parser import HTMLParser
from pathlib import Path

from command import CommandTest


class Element:
    def __init__(self, tag, attributes=(), parent=None):
        self.tag = tag
        self.attributes = dict(attributes)
        self.parent = parent
        self.children = []

    def all(self, tag=None):
        for child in self.children:
            if isinstance(child, Element):
                if tag in (None, child.tag):
                    yield child
                yield from child.all(tag)

    def first(self, tag):
        return next(self.all(tag))

    @property
    def text(self):
        return "".join(each if isinstance(each, str) else each.text for each in self.children)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source = Path(path).read_text(encoding="utf-8")
        self.root = self.open = Element("")
        self.feed(self.source)
        assert self.open is self.root, f"<{self.open.tag}> is never closed"

    def handle_starttag(self, tag, attrs):
        element = Element(tag, attrs, self.open)
        self.open.children.append(element)
        self.open = self.open if tag == "meta" else element

    def handle_endtag(self, tag):
        assert tag == self.open.tag, f"</{tag}> closes <{self.open.tag}>"
        self.open = self.open.parent

    def handle_data(self, data):
        self.open.children.append(data)

    @property
    def problems(self):
        """The text of each, by its title, in order."""
        cards = [each for each in self.root.all("article") if each.attributes["class"] != "well"]
        return {each.first("h3").text: each.text for each in cards}

    def row(self, name):
        """The other cells of the first row that starts so."""
        rows = ([cell.text for cell in row.all("td")] for row in self.root.all("tr"))
        return next(cells[1:] for cells in rows if cells[:1] == [name])

    def chart(self, title):
        figures = self.root.all("figure")
        return next(each for each in figures if each.first("figcaption").text == title)

    def calls(self, function):
        """For each place where the stacks show it, the ranks that are there."""
        return [
            frame.parent.parent.first("summary").first("span").text
            for frame in self.root.all("li")
            if frame.text.split()[0] == function
        ]


def write(path, records):
    lines = (json.dumps(each, separators=(",", ":")) + "\n" for each in records)
    Path(path).write_text("".join(lines))
    return path


class ReportTest(CommandTest):
    def report(self, *paths):
        """Gives the page, and leaves what the command printed in `self.printed`."""
        self.printed = self.output(["report", *map(str, paths), "-o", "page.html"])
        return Page("page.html")
