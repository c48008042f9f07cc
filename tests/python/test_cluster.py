"""gpubridge.cluster, against a real nats-server that the tests start on loopback."""

import asyncio
import gc
import itertools
import logging
import os
import pickle
import re
import runpy
import select
import signal
import subprocess
import threading
import traceback
from pathlib import Path

import numpy as np
import pytest
from support import SCALE, floats, until

import gpubridge as gb

if not (Path(gb.__file__).parents[2] / "lib/libgpubridge-cluster.so.0").exists():
    pytest.skip("the cluster library is not built", allow_module_level=True)

from gpubridge.cluster import Cluster

TOKEN = "open-sesame"
ACCOUNT = Path(__file__).with_name("account.cl")
names = (f"test{number}" for number in itertools.count())


class Server:
    def __init__(self, folder, settings=("--auth", TOKEN)):
        log = folder / "log"
        log.touch()
        options = ["-a", "127.0.0.1", "-p", "-1", "-js", "-sd", folder, "-l", log, *settings]
        self.process = subprocess.Popen(["setpriv", "--pdeathsig=KILL", "nats-server", *options])
        until(lambda: "Server is ready" in log.read_text() or self.process.poll() is not None)
        self.url = "nats://" + re.search(r"client connections on (\S+)", log.read_text())[1]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def connect(self, name=None, **options):
        return Cluster(self.url, name or next(names), token=TOKEN, **{"timeout": 60, **options})

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("nats")) as server:
        yield server


@pytest.fixture
def cluster(server):
    with server.connect() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def host(own_settings):
    """The runtime that workers offer."""
    with gb.Runtime() as runtime:
        runtime.register_actor_file(ACCOUNT)
        runtime.register("scale", SCALE)
        yield runtime


@pytest.fixture(scope="module")
def served(server, host):
    """A cluster with one worker, for the tests that leave it as it is."""
    with server.connect() as cluster:
        cluster.serve(host, name="one", shards=2, schema=3, lease=30)
        yield cluster


@pytest.fixture
def accounts(served):
    with served.actors("account") as accounts:
        yield accounts


@pytest.fixture(scope="module")
def deserted(server, host):
    """A cluster that has the type, and no worker to answer."""
    with server.connect() as cluster:
        cluster.serve(host, shards=1).close()
        yield cluster


def interrupt_when(condition):
    main = threading.get_ident()
    threading.Thread(
        target=lambda: until(condition) or signal.pthread_kill(main, signal.SIGINT)
    ).start()


def opening(server, cluster):
    """The first lines of a script."""
    return f"""
        import gpubridge as gb, numpy as np, os, threading
        from gpubridge.cluster import Cluster
        cluster = Cluster({server.url!r}, {cluster.name!r}, token={TOKEN!r}, timeout=60)
        gb._cluster._EXIT_PATIENCE_SECONDS = 50"""


# ---- Connecting ----


def test_no_repr_traceback_or_log_shows_a_secret(server, cluster, caplog):
    caplog.set_level(logging.DEBUG, "gpubridge")
    secret = "hunter2"
    attempts = [
        (gb.InvalidArgumentError, server.url, {"token": secret}),
        (gb.InvalidArgumentError, server.url, {"user": "ann", "password": secret}),
        (gb.InvalidArgumentError, server.url.replace("//", f"//ann:{secret}@"), {}),
        (gb.InvalidArgumentError, server.url, {"password": secret}),
        (TypeError, server.url, {"token": secret + "\0"}),
        (TypeError, server.url, {"token": secret + "\ud800"}),
        (TypeError, server.url, {"token": secret.encode()}),
        (TypeError, server.url, {"token": secret, "ca_file": 5}),
    ]
    for kind, url, options in attempts:
        with pytest.raises(kind) as raised:
            Cluster(url, **options)
        below = raised.tb.tb_next
        shown = traceback.TracebackException(kind, raised.value, below, capture_locals=True)
        assert "<secrets>" in "".join(shown.format())
        assert secret not in "".join(shown.format()) + repr(raised.value) + caplog.text
    assert TOKEN not in repr(cluster) + repr(vars(cluster))
    with pytest.raises(TypeError, match="no copy or pickle"):
        pickle.dumps(cluster)


def test_a_password_and_certificates_are_taken(tmp_path):
    pem, key, settings = tmp_path / "own.pem", tmp_path / "own.key", tmp_path / "settings"
    request = "req -x509 -newkey ed25519 -noenc -subj /CN=own -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-out", pem, "-keyout", key], check=True)
    settings.write_text(f"""
        tls {{ cert_file: "{pem}", key_file: "{key}", ca_file: "{pem}", verify: true, timeout: 60 }}
        authorization {{ user: ann, password: "hunter2", timeout: 60 }}""")
    login = {"user": "ann", "password": "hunter2", "timeout": 60}
    shown = {"certificate_file": pem, "key_file": str(key)}
    with Server(tmp_path, ["-c", settings]) as server:
        with Cluster(server.url, ca_file=pem, **login, **shown) as cluster:
            assert cluster.workers() == ()
        with pytest.raises(gb.InvalidArgumentError, match="self-signed"):
            Cluster(server.url, **login, **shown)
        with pytest.raises(gb.InvalidArgumentError, match="a user's JWT and seed"):
            Cluster(server.url, ca_file=pem, credentials_file=settings, timeout=60, **shown)


def test_a_credentials_file_logs_in_for_launches_and_actors(
    tmp_path, host, rt, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG, "gpubridge")
    monkeypatch.chdir(tmp_path)
    keys = runpy.run_path(str(Path(__file__).parents[1] / "cluster/link/nats_keys.py"))
    user, stranger = map(keys["NatsKey"], "UU")
    settings, text = keys["trust"](user)
    Path("settings").write_text(settings + "\nauthorization { timeout: 60 }")
    Path("änn.creds").write_text(text)
    Path("forged").write_text(text.replace(user.seed, stranger.seed))
    with Server(tmp_path, ["-c", "settings"]) as server:
        for path in ("forged", "missing", None):
            with pytest.raises(gb.InvalidArgumentError, match="credentials") as raised:
                Cluster(server.url, credentials_file=path, timeout=60)
            assert stranger.seed not in str(raised.value)
        with Cluster(server.url, credentials_file=Path("änn.creds"), timeout=60) as cluster:
            cluster.serve(host, shards=1, lease=30)
            cluster.add_devices(rt)
            assert rt.builtins.sum(floats(3), device="cluster") == 6
            assert cluster.actors("account").ask(1, "add", 5) == 5
            rt.close()
    assert user.seed not in caplog.text and stranger.seed not in caplog.text


def test_bad_settings_are_refused(server, cluster, host):
    with pytest.raises(gb.InvalidArgumentError, match="cluster"):
        server.connect("a.*")
    with pytest.raises(ValueError, match="cannot be 0"):
        server.connect(timeout=0)
    with pytest.raises(gb.Error, match="TLS|missing"):
        server.connect(ca_file=Path("missing.pem"))
    for options, kind, words in [
        ({"lease": 0}, ValueError, "cannot be 0"),
        ({"lease": 0.01}, gb.InvalidArgumentError, "lease"),
        ({"name": "a b"}, gb.InvalidArgumentError, "worker"),
        ({"kernels": "scale"}, TypeError, "list"),
        ({"types": [5]}, TypeError, "actor type's ID"),
        ({"types": ["acount"]}, gb.NotFoundError, "acount"),
        ({"leash": 1}, TypeError, "no option 'leash'"),
    ]:
        with pytest.raises(kind, match=words):
            cluster.serve(host, **options)
    with pytest.raises(TypeError, match="Runtime"):
        cluster.add_devices(cluster)
    with pytest.raises(gb.NotFoundError, match="nobody"):
        cluster.actors("nobody", timeout=0)
    assert cluster.workers() == ()


def test_a_worker_handles_faults_only_if_it_is_to_report_crashes(cluster, host):
    def is_handled():
        mask = Path("/proc/self/status").read_text().partition("SigCgt:")[2].split()[0]
        return int(mask, 16) >> (signal.SIGSYS - 1) & 1

    cluster.serve(host, types=[]).close()
    assert not is_handled()
    cluster.serve(host, types=[], report_crashes=True).close()
    assert is_handled()


def test_a_lost_server_is_seen_and_logged_and_unsent_messages_are_reported(tmp_path, host, caplog):
    with Server(tmp_path) as server:
        cluster = server.connect()
        cluster.serve(host, shards=1).close()
        accounts = cluster.actors("account")
        cluster.check()
    until(lambda: any(each.name == "gpubridge.cluster" for each in caplog.records))
    with pytest.raises(gb.TransientError):
        cluster.check()
    accounts.tell(1, "add", 1)
    with pytest.raises(gb.TimeoutError):
        asyncio.run(accounts.flush_async(0.01))
    with pytest.raises(gb.TimeoutError, match="may be lost"):
        cluster.close(0.01)
    assert cluster.closed and accounts.closed


# ---- Workers ----


def test_workers_are_listed(served):
    until(lambda: served.workers()[0].shards == {"account": 2})
    (worker,) = served.workers()
    assert (worker.name, worker.version, worker.lease_seconds) == ("one", gb.__version__, 30)
    assert not worker.is_draining and worker.kernel_count > 1
    assert [device.kind for device in worker.devices] == [gb.DeviceKind.CPU]


def test_a_worker_offers_what_it_is_told_to_and_outlives_its_references(cluster, host):
    cluster.serve(host, name="few", kernels=["sca?e", "saxpy"], types=[], lease=30)
    gc.collect()
    (worker,) = cluster.workers()
    assert (worker.name, worker.kernel_count, worker.shards) == ("few", 2, {})


def test_launches_and_built_ins_run_on_a_worker(served, rt):
    assert "scale" not in rt.kernels
    served.add_devices(rt)
    (device,) = (each for each in rt.devices if each.backend == "cluster")
    assert device.name == "one"
    v = floats(300_000)
    rt.kernels["scale"](v, 2.0, size=len(v), device="cluster")
    np.testing.assert_array_equal(v, 2 * floats(300_000))
    assert device.info().launches == 1
    shuffled = np.random.default_rng(1).permutation(1000).astype(np.int32)
    np.testing.assert_array_equal(rt.builtins.sort(shuffled, device=device), np.arange(1000))
    assert rt.builtins.sum(floats(100), device="name:one") == 5050

    async def launch():
        event = rt.kernels["scale"].launch(v, 0.5, size=len(v), device=device)
        await event
        return event.device

    assert asyncio.run(launch()) == device.selector
    np.testing.assert_array_equal(v, floats(300_000))


# ---- Actors ----


def test_dtypes_come_from_the_cluster(served, accounts, host):
    local = host.actor_types["account"]
    assert accounts.type.state_dtype == local.state_dtype
    assert accounts.type.state_dtype.names == ("balance", "ticks", "digest")
    for name, handler in local.handlers.items():
        remote = accounts.type.handlers[name]
        assert remote.message_dtype == handler.message_dtype
        assert remote.reply_dtype == handler.reply_dtype
    assert (accounts.shard_count, accounts.schema) == (2, 3)
    own = np.dtype((np.record, local.state_dtype))
    with served.actors(accounts.type.with_dtypes(state=own)) as again:
        again.tell(1, "add", 4)
        assert again.read_state(1).balance == 4


def test_tells_asks_state_and_release(accounts):
    accounts.tell(10, "add", 100)
    assert accounts.ask(10, "pay", {"to": 11, "amount": 30})["balance"] == 70
    until(lambda: accounts.ask(11, "add", 0) == 30)
    with pytest.raises(gb.HandlerError) as refusal:
        accounts.ask(10, "pay", (11, 71))
    assert refusal.value.code == -7
    assert accounts.read_state(10)["balance"] == 70
    accounts.release(10)
    assert accounts.ask(10, "add", 1) == 1
    with pytest.raises(gb.NotFoundError, match="no handler named 'ad'"):
        accounts.tell(10, "ad", 1)
    with pytest.raises(OverflowError):
        accounts.tell(-1, "add", 1)


def test_batches_come_from_arrays(accounts):
    ids = np.arange(1000, 1100)
    accounts.tell_batch(np.tile(ids, 50), "add", np.tile(np.arange(100, dtype=np.int32), 50))
    accounts.flush()
    assert (accounts.stats().queued, accounts.stats().acknowledged) == (0, 5000)
    np.testing.assert_array_equal(accounts.ask_batch(ids, "add", [0] * 100), 50 * np.arange(100))
    with pytest.raises(gb.HandlerError) as refusal:
        accounts.ask_batch([1000, 1001], "pay", [(1002, 1), (1002, 1)])
    assert list(refusal.value.statuses) == [gb.HandlerError.status, 0]
    assert refusal.value.replies["balance"][1] == 49
    assert refusal.value.code == -7


def test_asks_are_awaited(accounts):
    async def main():
        totals = await asyncio.gather(*(accounts.ask_async(20, "add", 1) for _ in range(200)))
        assert totals == list(range(1, 201))
        await accounts.tell_batch_async(range(21, 24), "add", [1, 2, 3])
        await accounts.flush_async()
        assert list(await accounts.ask_batch_async(range(21, 24), "add", [1] * 3)) == [2, 3, 4]
        with pytest.raises(gb.HandlerError) as refusal:
            await accounts.ask_async(21, "pay", (22, 3))
        assert refusal.value.code == -7

    asyncio.run(main())


def test_records_come_to_a_subscriber(accounts):
    with pytest.raises(gb.InvalidArgumentError, match="subscribe"):
        accounts.drain()
    accounts.subscribe()
    accounts.tell(30, "note", 7)
    assert select.select([accounts], [], [], 60)[0]
    (record,) = accounts.drain(timeout=None)
    assert (record.actor, record.tag, record.decode("i4")) == (30, 1, 7)
    assert not select.select([accounts], [], [], 0)[0]

    async def main():
        await accounts.tell_async(31, "note", 8)
        async for record in accounts.records():
            return record.actor

    assert asyncio.run(main()) == 31
    accounts.unsubscribe()
    assert accounts.ask(32, "note", 9) == 9
    assert accounts.drain() == []


def test_a_handler_that_is_added_later_can_be_found(cluster):
    first = "void get(gb_context *cx, int *self, int *reply) { *reply = *self; }"
    second = "void put(gb_context *cx, int *self, const int *value) { *self = *value; }"
    with gb.Runtime() as old, gb.Runtime() as new:
        cluster.serve(old, types=[old.register_actor("cell", first)], shards=1).close()
        cells = cluster.actors("cell")
        with pytest.raises(gb.NotFoundError):
            cells.find_handler("put")
        cluster.serve(new, types=[new.register_actor("cell", second + first)])
        assert cells.find_handler("put").message_dtype == np.int32
        cells.tell(1, "put", 5)
        assert cells.ask(1, "get") == 5


def test_state_passes_to_the_next_worker(cluster, host):
    with cluster.serve(host, shards=2):
        accounts = cluster.actors("account")
        assert list(accounts.ask_batch(range(8), "add", range(8))) == list(range(8))
    accounts.tell_batch(range(8), "add", [10] * 8)
    accounts.flush()
    cluster.serve(host, shards=None, schema=None)
    assert list(accounts.ask_batch(range(8), "add", [0] * 8)) == list(range(10, 18))


def test_a_full_queue_is_awaited_without_blocking_the_loop(tmp_path, host):
    with Server(tmp_path) as server, server.connect() as cluster:
        cluster.serve(host, shards=1).close()
        accounts = cluster.actors("account")
        ids = np.zeros(100_000, np.uint64)
        server.pause()
        sent = 0
        with pytest.raises(gb.BusyError) as full:
            while True:
                accounts.tell_batch(ids, "fold", ids, timeout=0)
                sent += len(ids)

        async def main():
            telling = asyncio.create_task(accounts.tell_batch_async(ids, "fold", ids))
            await asyncio.sleep(0.01)
            assert not telling.done()
            server.resume()
            await telling
            await accounts.flush_async()

        asyncio.run(main())
        assert accounts.stats().acknowledged == sent + full.value.taken + len(ids)


# ---- Waits, and ends ----


def test_an_ask_that_nobody_answers_times_out_and_answers_ctrl_c(deserted):
    with deserted.actors("account") as accounts:
        with pytest.raises(gb.TimeoutError):
            accounts.ask(1, "add", 1, timeout=0.01)
        with pytest.raises(gb.TimeoutError):
            asyncio.run(accounts.ask_async(1, "add", 1, timeout=0.01))
        for wait in (lambda: accounts.ask(1, "add", 1), lambda: accounts.read_state(1)):
            accounts.flush()
            before = accounts.stats().acknowledged
            with pytest.raises(KeyboardInterrupt):
                interrupt_when(lambda before=before: accounts.stats().acknowledged > before)
                wait()


def test_ctrl_c_ends_the_wait_for_a_type_and_for_a_server(tmp_path):
    with Server(tmp_path) as server, server.connect() as cluster:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
            cluster.actors("nobody", timeout=None)
        server.pause()
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
            server.connect(timeout=100)
        server.resume()


def test_closing_ends_the_asks_of_threads_and_coroutines(server, deserted):
    cluster = server.connect(deserted.name)
    accounts = cluster.actors("account")

    async def main():
        asks = [accounts.ask_async(1, "add", 1), asyncio.to_thread(accounts.ask, 1, "add", 1)]
        asking = asyncio.gather(*asks, return_exceptions=True)
        await asyncio.to_thread(until, lambda: accounts.stats().awaited == 2)
        cluster.close()
        return await asking

    assert [type(each) for each in asyncio.run(main())] == [gb.ClosedError] * 2


@pytest.mark.parametrize("order", ["rwac", "carw", "wcra", "arcw"])
def test_closing_in_any_order(server, served, order):
    cluster, runtime = server.connect(served.name), gb.Runtime()
    worker = cluster.serve(runtime, name=order, types=[])
    cluster.add_devices(runtime)
    accounts, id = cluster.actors("account"), int(order, 36)
    accounts.tell(id, "add", 5)
    parts = {"r": runtime, "w": worker, "a": accounts, "c": cluster}
    for letter in order * 2:
        parts[letter].close()
        assert parts[letter].closed and "(closed)" in repr(parts[letter])
        assert worker.closed or letter == "a"
    with pytest.raises(gb.ClosedError):
        accounts.tell(id, "add", 5)
    with pytest.raises(gb.ClosedError):
        cluster.workers()
    until(lambda: len(served.workers()) == 1)
    assert served.actors("account").ask(id, "add", 0) == 5


def test_devices_outlive_the_cluster_object_and_dropped_actors_flush(server, served, accounts, rt):
    server.connect(served.name).add_devices(rt)
    server.connect(served.name).actors("account").tell(40, "add", 2)
    gc.collect()
    assert rt.builtins.sum(floats(4), device="name:one") == 10
    assert accounts.ask(40, "add", 0) == 2


def test_a_forked_child_is_refused_and_harms_nothing(server, served, run_python):
    script = f"""{opening(server, served)}
        import warnings
        warnings.simplefilter("ignore")
        accounts = cluster.actors("account")
        accounts.tell(50, "add", 1)
        if os.fork() == 0:
            again = lambda: Cluster({server.url!r})
            for call in (cluster.workers, lambda: accounts.tell(50, "add", 1), again):
                try:
                    call()
                except gb.ForkedError as error:
                    print("refused")
            accounts.close()
            cluster.close()
        else:
            print(os.wait()[1], accounts.ask(50, "add", 0))
    """
    assert run_python(script).split() == ["refused"] * 3 + ["0", "1"]


def test_exit_flushes_and_leaves_with_work_in_flight(server, served, accounts, run_python):
    run_python(f"""{opening(server, served)}
        import contextlib
        rt = gb.Runtime()
        cluster.serve(rt, name="brief", types=[], lease=60)
        cluster.add_devices(rt)
        accounts = cluster.actors("account")
        def ask():
            with contextlib.suppress(gb.ClosedError):
                while True:
                    accounts.ask(61, "add", 1)
        threading.Thread(target=ask, daemon=True).start()
        v = rt.buffer(1 << 18, "f4")
        for _ in range(9):
            rt.kernels["scale"].launch(v, 2.0, size=1 << 18, device="name:one")
        accounts.tell_batch([60] * 1000, "add", [1] * 1000)
    """)
    assert accounts.ask(60, "add", 0) == 1000
    until(lambda: [each.client_count for each in served.workers()] == [0])
