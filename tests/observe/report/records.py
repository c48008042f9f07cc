"""The records of made-up runs, in the form that docs/monitor.md and docs/stalls.md give."""

GIB = 1 << 30


def header(rank=None, ranks=None, **fields):
    place = {} if rank is None else {"rank": rank, "ranks": ranks, "job": "77"}
    return {
        "format": "gpubridge-report",
        "version": 1,
        "type": "header",
        "program": "solver",
        "host": f"node{(rank or 0) // 4}",
        "pid": 5000 + (rank or 0),
        "start": 1800000000,
        "interval": 1,
        "cores": [0, 1, 2, 3],
        "memory_limit": 16 * GIB,
        **place,
        **fields,
    }


def sample(t, cpu=3.5, **fields):
    return {"type": "sample", "t": t, "cpu": cpu, "memory_resident": GIB, **fields}


def end(t):
    return {"type": "end", "t": t, "reason": "destroy"}


def finding(kind, text, **fields):
    return {"type": "finding", "t": 1, "kind": kind, "subject": "", "text": text, **fields}


def stack(*functions, folder="/opt", name="solver", inner_offset=0):
    """Outermost first. A function is its name, or its name and offset."""
    pairs = [each if isinstance(each, tuple) else (each, 64) for each in functions]
    frames = [{"module": f"{folder}/solver", "offset": at, "function": f} for f, at in pairs]
    frames[-1]["offset"] += inner_offset
    return {"threads": [{"tid": 1, "name": name, "state": "R"}], "frames": frames[::-1]}


def stall(began, t, *stacks, kind="activity", name="halo", number=1):
    wait = {"kind": kind, "depth": 0, "stall": number, "name": name, "text": f"{name} is stuck"}
    record = {"type": "stall", "t": t, "stall": number, "still": t - began, "waits": [wait]}
    return {**record, "stacks": stacks} if stacks else record


def stall_end(t, number=1):
    return {"type": "stall_end", "t": t, "stall": number}


def run(rank, ranks, *events, cpu=3.5, **fields):
    """Ten seconds, with the events at their end."""
    samples = [sample(t, cpu) for t in range(1, 11)]
    return [header(rank, ranks, **fields), *samples, *events, end(10)]
