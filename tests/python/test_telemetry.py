"""Metrics, traces, reports and the log."""

import json
import logging
import math
import queue

import numpy as np
import pytest

import gpubridge as gb

X = np.ones(1000, np.float32)
LAUNCHES = "gpubridge_kernel_launches_total"
TRACE_ID, PARENT_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def test_a_snapshot_outlives_its_runtime(rt):
    for _ in range(3):
        rt.builtins.vector_add(X, X)
    metrics = rt.metrics()
    rt.close()
    assert metrics.sum(LAUNCHES, kernel="vector-add") == 3
    assert metrics.sum(LAUNCHES, kernel="saxpy") == 0
    (counter,) = (series for series in metrics if series.name == LAUNCHES)
    assert (counter.type, counter.value) == (gb.MetricType.COUNTER, 3)
    assert counter.labels == {"kernel": "vector-add", "device": "cpu:0"}
    latency = next(each for each in metrics if each.name == "gpubridge_kernel_latency_seconds")
    assert latency.type == "histogram" and latency.buckets[-1] == (math.inf, 3)
    assert f"# TYPE {LAUNCHES} counter\n" in metrics.text()
    assert metrics.CONTENT_TYPE.startswith("text/plain")
    with pytest.raises(gb.NotFoundError):
        metrics.sum("launches")
    with pytest.raises(TypeError):
        metrics.sum(LAUNCHES, kernel=3)


def test_a_trace_goes_to_a_file_and_a_function(rt, tmp_path):
    spans = []
    with rt.trace(tmp_path / "trace.json", on_span=spans.append) as trace:
        with pytest.raises(gb.BusyError):
            rt.trace(on_span=print)
        rt.builtins.vector_add(X, X, trace=f"00-{TRACE_ID}-{PARENT_ID}-01")
        trace.flush()
        (span,) = (span for span in spans if span.kind == gb.SpanKind.KERNEL)
        assert trace.stats().recorded == len(spans)
    assert (span.name, span.device, span.error) == ("vector-add", "cpu:0", None)
    assert (span.trace_id, span.parent_span_id) == (TRACE_ID, PARENT_ID)
    assert 1e18 < span.start_unix_ns <= span.end_unix_ns
    assert "vector-add" in json.dumps(json.loads((tmp_path / "trace.json").read_text()))


def test_a_rate_of_zero_traces_nothing_and_a_function_may_end_its_trace(rt):
    spans = queue.SimpleQueue()
    with rt.trace(on_span=spans.put, sample_rate=0):
        rt.builtins.vector_add(X, X)
    assert spans.empty()
    trace = rt.trace(on_span=lambda span: (trace.close(), spans.put(span)))
    rt.builtins.vector_add(X, X)
    assert spans.get().name == "vector-add"


def test_a_trace_that_is_left_open_is_whole_at_exit(run_python, tmp_path):
    file = tmp_path / "trace.json"
    script = f"""
        import numpy as np, gpubridge as gb
        rt = gb.Runtime()
        rt.trace({str(file)!r}, on_span=lambda span: print(span.kind))
        rt.builtins.vector_add(*np.ones((2, 4), np.float32))
    """
    assert "kernel" in run_python(script)
    assert "vector-add" in json.dumps(json.loads(file.read_text()))


def test_a_bad_trace_is_refused(rt, tmp_path):
    with pytest.raises(OSError, match="missing"):
        rt.trace(tmp_path / "missing" / "trace.json")
    with pytest.raises(ValueError, match="sample_rate"):
        rt.trace(on_span=print, sample_rate=50)
    with pytest.raises(gb.InvalidArgumentError):
        rt.trace()


def test_reports_say_what_is_waiting_and_what_was_used():
    settings = {"backends": ["cpu"], "monitor": {"enabled": True, "file": "none"}}
    with gb.Runtime(policy=settings) as rt:
        y = rt.to_buffer(X)
        with y.map():
            rt.kernels["saxpy"].launch(2, y, y)
            assert "saxpy" in rt.stall_report()
        assert rt.monitor_report()


def test_the_log_reaches_logging_while_the_program_goes_on(rt, caplog):
    records = queue.SimpleQueue()
    caplog.set_level(logging.DEBUG, "gpubridge")
    caplog.handler.addFilter(records.put)
    try:
        rt.set_log_level(logging.DEBUG, "schedule")
        rt.pipeline("f4").add("sum", gb.Items(), gb.Summary("f4")).run(X)
        record = records.get()
    finally:
        caplog.handler.removeFilter(records.put)
    assert (record.name, record.levelno) == ("gpubridge.schedule", logging.DEBUG)
    with pytest.raises(ValueError, match="loud"):
        rt.set_log_level("loud")


def test_the_log_is_silent_until_logging_is_set_up_and_then_whole_by_exit(run_python):
    script = """
        import logging, sys
        import gpubridge as gb
        policy = {"backends": ["cpu"], "log.level": "info", "trace.file": "/dev/null/trace"}
        gb.Runtime(policy=policy).close()
        logging.basicConfig(stream=sys.stdout, level="INFO", format="%(levelname)s %(message)s")
        rt = gb.Runtime(policy=policy)
        print("<made>")
        rt.update_policy({"trace.file": "/dev/null/other"})
    """
    before, after = run_python(script).split("<made>")
    assert before.count("WARNING") == 1 and "/dev/null/trace" in before
    assert "/dev/null/other" in after
