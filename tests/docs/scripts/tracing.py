"""Asks the page's query of a real trace. SQLite, which Perfetto's SQL is, stands in for it."""

import json
import sqlite3
import subprocess
from pathlib import Path

# A new kernel waits for its compile, and so has a `queue` span.
Path("idle.cl").write_text("kernel void idle(global int *v) {}")
command = "gpubridge run idle --file idle.cl --global 1 v=zeros:1 --trace trace.json"
subprocess.run(command.split(), check=True)

database = sqlite3.connect(":memory:")
database.create_function(
    "EXTRACT_ARG", 2, lambda event, key: json.loads(event)["args"].get(key.removeprefix("args."))
)
database.execute("CREATE TABLE slice (name, category, arg_set_id)")
for event in json.loads(Path("trace.json").read_text()):
    row = event["name"], event.get("cat"), json.dumps(event)
    database.execute("INSERT INTO slice VALUES (?, ?, ?)", row)
assert database.execute(block("query")).fetchall() == [("idle", None)]
((name, compiling),) = database.execute(block("query").replace("memory_us", "compile_us"))
assert name == "idle" and compiling > 0
