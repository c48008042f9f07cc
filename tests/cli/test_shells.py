"""Presses Tab in real shells, on a terminal, with the scripts that are installed."""

import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

from command import PROGRAM, CommandTest

SCRIPTS = Path(__file__).resolve().parents[2] / "src/cli/completion"
TO_LINE_START = "\x01"

# What is typed after "gpubridge ", and the words that the shell then passes. The @ shows whether
# a space was added.
CASES = {
    "self\t@": ["selftest", "@"],
    "devices --j\t@": ["devices", "--json", "@"],
    "run --device vul\t@": ["run", "--device", "vulkan", "@"],
    "run --device uu\t@": ["run", "--device", "uuid:@"],
    "run --device cpu:\t@": ["run", "--device", "cpu:0", "@"],
    "run --device=cpu:\t@": ["run", "--device=cpu:0", "@"],
    "run sax\ta\t2 x\tda\t@": ["run", "saxpy", "a=2", "x=data set.npy", "@"],
    "run saxpy y=z\t@": ["run", "saxpy", "y=zeros:@"],
    "run saxpy y=inc\t\t@": ["run", "saxpy", "y=include/a.h", "@"],
    "run saxpy --save y\tda\t@": ["run", "saxpy", "--save", "y=data set.npy", "@"],
    "run --file my\tb\ti\t@": ["run", "--file", "my kernels.cl", "blur", "image=@"],
    "run --file 'my kernels.cl' 'b\t": ["run", "--file", "my kernels.cl", "blur"],
    "policy cp\t@": ["policy", "cpu.yaml", "@"],
    "top --policy=cp\t@": ["top", "--policy=cpu.yaml", "@"],
    "compile --skip cpu,v\t": ["compile", "--skip", "cpu,vulkan"],
    "compile -Iin\t@": ["compile", "-Iinclude/@"],
    "compile -I in\t@": ["compile", "-I", "include/@"],
    "run --timeout cp\t@": ["run", "--timeout", "cp@"],
}


class ShellTest(CommandTest):
    def read_to_prompt(self):
        text = b""
        while not re.search(rb"done!.*ready>", text, re.S):
            self.assertTrue(select.select([self.terminal], [], [], 120)[0], text)
            text += os.read(self.terminal, 4096)
        return text.decode()

    def check(self, command, setup):
        Path("my kernels.cl").write_text("kernel void blur(global float *image) {}")
        Path("include").mkdir()
        for name in ("data set.npy", "include/a.h", "index.txt"):
            Path(name).touch()
        home = self.environment["XDG_CACHE_HOME"]
        path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
        environment = {"HOME": home, "PATH": path, "TERM": "dumb", "INPUTRC": os.devnull}
        Path(home, "setup").write_text(setup)
        shutil.copy(SCRIPTS / "gpubridge.zsh", Path(home, "_gpubridge"))
        self.terminal, side = pty.openpty()
        self.addCleanup(os.close, self.terminal)
        shell = subprocess.Popen(
            ["setsid", "--ctty", *command], stdin=side, stdout=side, stderr=side, env=environment
        )
        os.close(side)
        self.addCleanup(shell.wait)
        self.addCleanup(shell.kill)
        os.write(self.terminal, b"source ~/setup; printf 'done%s' '!'\n")
        self.read_to_prompt()
        for typed, expected in CASES.items():
            keys = f"gpubridge {typed}{TO_LINE_START}show \n"
            os.write(self.terminal, keys.encode())
            shown = self.read_to_prompt()
            with self.subTest(typed):
                self.assertEqual(re.findall(r"\{(.*?)\}", shown)[1:], expected, shown)

    def test_bash(self):
        self.check(
            ["bash", "--norc", "-i"],
            f"""source /usr/share/bash-completion/bash_completion
            source '{SCRIPTS}/gpubridge.bash'
            show() {{ printf '{{%s}}' "$@"; echo 'done!'; }}
            PS1='ready>'""",
        )

    def test_zsh(self):
        self.check(
            ["zsh", "-f", "-i"],
            """fpath=(~ $fpath); autoload compinit; compinit -u -D; bindkey -e
            show() { printf '{%s}' "$@"; echo 'done!'; }
            PS1='ready>'""",
        )

    def test_fish(self):
        self.check(
            ["fish", "--no-config", "-i"],
            f"""source '{SCRIPTS}/gpubridge.fish'
            function show; printf '{{%s}}' $argv; echo 'done!'; end
            function fish_prompt; printf 'ready>'; end""",
        )
