import os
import re
import subprocess
import time
from pathlib import Path

names = ("connect", "serve", "launch", "actors", "close")
if Path(os.environ["BUILD"], "lib/libgpubridge-cluster.so.0").exists():
    log = Path("server.log")
    log.touch()
    command = ["nats-server", "-js", "-a", "127.0.0.1", "-p", "-1", "-sd", ".", "-l", log]
    with subprocess.Popen(["setpriv", "--pdeathsig=KILL", *command]) as server:
        try:
            while "Server is ready" not in log.read_text() and server.poll() is None:
                time.sleep(0.01)
            os.environ["NATS_URL"] = re.search(r"connections on (\S+)", log.read_text())[1]
            for name in names:
                example(name)
        finally:
            server.kill()
else:
    for name in names:
        block(name)
