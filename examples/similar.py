"""Finds the lines of a text file that are most like a query, with built-in kernels alone.

python examples/similar.py FILE QUERY
"""

import argparse
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import gpubridge as gb

FEATURES = 1024


def embed(texts: list[str]) -> NDArray[np.float32]:
    """A unit vector for each text, which counts its runs of three letters."""
    vectors = np.zeros((len(texts), FEATURES), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        padded = f"  {text.casefold()} "
        for start in range(len(padded) - 2):
            vector[zlib.crc32(padded[start : start + 3].encode(errors="replace")) % FEATURES] += 1
        vector /= np.linalg.norm(vector)
    return vectors


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the five lines that are most like QUERY.")
    parser.add_argument("file", type=Path)
    parser.add_argument("query")
    options = parser.parse_args()
    try:
        data = options.file.read_bytes()
    except OSError as error:
        parser.error(str(error))
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    lines = [line for line in data.decode(encoding, "replace").splitlines() if line.strip()]

    with gb.Runtime() as rt:
        index = rt.to_buffer(embed(lines))  # a Buffer stays on the device, and so do its results
        scores = rt.builtins.sgemm(index, embed([options.query]).T)
        best, places = rt.builtins.top_k(scores.reshape(len(lines)), min(5, len(lines)))
        for score, place in zip(best.read(), places.read(), strict=True):
            print(f"{score:.2f}  {lines[place]}")


if __name__ == "__main__":
    main()
