"""Runs a program as a shell would run a job, on a pseudo-terminal, and reads what it draws."""

import fcntl
import os
import re
import select
import signal
import struct
import termios
import time
import unicodedata

PATIENCE_S = 120
ENTER = b"\x1b[?1049h\x1b[?25l\x1b[?7l"
LEAVE = b"\x1b[?7h\x1b[?25h\x1b[?1049l"
HOME = b"\x1b[H"


def width(text):
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def lines_of(frame):
    """Without the codes that a frame may have. Any other is left in, for a test to find."""
    return re.sub(r"\x1b\[(\d*m|K)|\r\n\x1b\[J$", "", frame.decode()).split("\r\n")


class Screen:
    def __init__(self, words, environment, columns=120, rows=40):
        self.master, self.slave = os.openpty()
        self.resize(columns, rows)
        self.found_modes = self.modes()
        self.output = b""
        self.reports, report = os.pipe()
        self.shell = os.fork()
        if self.shell == 0:
            try:
                self.be_shell(words, environment, report)
            finally:
                os._exit(0)
        os.close(report)
        self.job = self.next_report()

    def be_shell(self, words, environment, report):
        """Reports the job's ID, and then its status whenever it stops or ends."""
        os.close(self.master)
        os.setsid()
        fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        job = os.fork()
        if job == 0:
            os.setpgid(0, 0)
            os.tcsetpgrp(self.slave, os.getpid())
            for name in "TTOU", "TSTP", "INT", "TERM", "HUP":
                signal.signal(signal.Signals["SIG" + name], signal.SIG_DFL)
            for stream in range(3):
                os.dup2(self.slave, stream)
            os.execve(words[0], words, environment)
        os.write(report, struct.pack("i", job))
        while True:
            status = os.waitpid(job, os.WUNTRACED)[1]
            os.write(report, struct.pack("i", status))
            if not os.WIFSTOPPED(status):
                signal.pause()  # until the terminal is closed, so that its modes can be read

    def close(self):
        if self.job is not None:
            os.kill(self.job, signal.SIGKILL)
        os.kill(self.shell, signal.SIGKILL)
        os.waitpid(self.shell, 0)
        for descriptor in self.master, self.slave, self.reports:
            os.close(descriptor)

    def modes(self):
        return termios.tcgetattr(self.slave)

    def resize(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def press(self, keys):
        os.write(self.master, keys)

    def read_until(self, condition, *others):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            ready = select.select([self.master, *others], [], [], PATIENCE_S)[0]
            assert time.monotonic() < deadline, self.output[-3000:].decode(errors="replace")
            if self.master in ready:
                self.output += os.read(self.master, 65536)

    def await_output(self, text, times=1):
        self.read_until(lambda: self.output.count(text) >= times)

    def next_report(self):
        self.read_until(lambda: select.select([self.reports], [], [], 0)[0], self.reports)
        return struct.unpack("i", os.read(self.reports, 4))[0]

    def await_exit(self):
        code = os.waitstatus_to_exitcode(self.next_report())
        self.job = None
        return code

    def await_frame(self, condition):
        """The lines of a whole frame that meets the condition."""

        def latest():
            parts = self.output.rsplit(HOME, 2)  # the start of a frame ends the one before
            return len(parts) == 3 and lines_of(parts[1])

        self.read_until(lambda: latest() and condition(latest()))
        return latest()
