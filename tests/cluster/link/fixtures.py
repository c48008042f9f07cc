"""A nats-server on loopback, certificates and keys for it, and workers of the real command."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from command import PROGRAM, CommandTest
from nats_keys import openssl

PATIENCE_S = 60


def eventually(find):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := find()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.005)
    return found


def start(*command, **options):
    """It dies with this process."""
    return subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], **options)


class Server:
    def __init__(self, settings="", jetstream=True):
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.store = f'jetstream {{ store_dir: "{self.folder}" }}\n' if jetstream else ""
        self.port = -1
        self.resume(settings)

    def resume(self, settings):
        log = self.folder / "log"
        log.write_text("")
        (self.folder / "settings").write_text(self.store + settings)
        place = ["-a", "127.0.0.1", "-p", str(self.port)]
        self.process = start("nats-server", "-c", self.folder / "settings", "-l", log, *place)
        eventually(lambda: self.process.poll() is not None or "Server is ready" in log.read_text())
        self.port = int(re.search(r"connections on 127.0.0.1:(\d+)", log.read_text())[1])
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"nats://{self.address}"

    def halt(self):
        self.process.kill()
        self.process.wait()

    def reload(self, settings):
        (self.folder / "settings").write_text(self.store + settings)
        self.process.send_signal(signal.SIGHUP)

    def remove(self):
        self.halt()
        self.scratch.cleanup()


class ClusterTest(CommandTest):
    def setUp(self):
        super().setUp()
        for name in list(self.environment):
            if name.startswith(("GPUBRIDGE_NATS_", "GPUBRIDGE_CLUSTER")):
                del self.environment[name]

    def start_server(self, settings="", **options):
        server = Server(settings, **options)
        self.addCleanup(server.remove)
        return server

    def serve(self, line):
        """A worker that is ready. Its standard error is in its `log`."""
        descriptor, log = tempfile.mkstemp(dir=".")
        options = {"env": self.environment, "stdout": subprocess.PIPE, "stderr": descriptor}
        worker = start(PROGRAM, "serve", *line.split(), text=True, **options)
        os.close(descriptor)
        for step in (worker.stdout.close, worker.wait, worker.kill):
            self.addCleanup(step)
        worker.log = Path(log)
        worker.ready = worker.stdout.readline()
        self.assertIn("is serving", worker.ready, worker.log.read_text())
        return worker

    def end(self, worker, signal_number=signal.SIGTERM, status=0):
        """Gives its standard error."""
        worker.send_signal(signal_number)
        self.assertEqual(worker.wait(PATIENCE_S), status, worker.log.read_text())
        self.assertNotRegex(worker.log.read_text(), "Sanitizer|runtime error")
        return worker.log.read_text()

    def workers(self, options):
        return json.loads(self.execute(f"cluster --json {options}").stdout)["workers"]


def certify(path, authority=None, names=None):
    """Writes `path`.pem and `path`.key. With no authority it is one."""
    words = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    words += ["-subj", f"/CN={Path(path).name}", "-keyout", f"{path}.key", "-out", f"{path}.pem"]
    if authority:
        words += ["-CA", f"{authority}.pem", "-CAkey", f"{authority}.key"]
        words += ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}"]
    openssl(*words)
