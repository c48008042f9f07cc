"""`gpubridge` and `python -m gpubridge`: the process becomes the command in the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _core


def main() -> NoReturn:
    # Beside the extension, which an editable install keeps apart from this file.
    program = str(Path(_core.__file__).parent / "bin" / "gpubridge")
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
