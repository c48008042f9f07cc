"""`gpubridge serve` and `cluster`, and the commands that take --nats."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
from command import PROGRAM
from fixtures import ClusterTest, Server, eventually

SOURCE = """
typedef struct { long total; } Counter;
void add(gb_context *cx, Counter *self, const int *amount) { self->total += *amount; }
kernel void triple(global float *v) { v[get_global_id(0)] *= FACTOR; }
"""


class ServeTest(ClusterTest):
    @classmethod
    def setUpClass(cls):
        cls.server = Server()
        cls.addClassCleanup(cls.server.remove)

    def setUp(self):
        super().setUp()
        self.cluster = self.id().rpartition(".test_")[2][:40]
        self.nats = f"--nats {self.server.url} --cluster {self.cluster}"
        Path("my-counter.cl").write_text(SOURCE)

    def test_a_worker_is_listed_and_used_until_it_is_told_to_drain(self):
        self.assertIn("has no workers", self.output(f"cluster {self.nats}"))
        self.assertEqual(self.workers(self.nats), [])
        worker = self.serve(
            f"my-counter.cl -DFACTOR=3 {self.nats} --name alpha --lease 60s --shards 2 "
            "--kernels tri*,saxpy"
        )
        self.assertEqual(worker.ready, f"alpha is serving the cluster {self.cluster}\n")
        (listed,) = self.workers(self.nats)
        self.assertEqual(
            [listed[key] for key in ("name", "draining", "lease_ns", "kernel_count", "backlog")],
            ["alpha", False, 60 * 10**9, 2, 0],
        )
        self.assertEqual([device["kind"] for device in listed["devices"]], ["cpu"])
        self.assertEqual([kind["id"] for kind in listed["types"]], ["my_counter"])
        self.assertIn("alpha  serving", self.output(f"cluster {self.nats}"))

        devices = json.loads(self.output(f"devices --json {self.nats}"))["devices"]
        self.assertEqual([d["name"] for d in devices if d["backend"] == "cluster"], ["alpha"])
        self.assertIn("triple(", self.output(f"kernels triple {self.nats}"))
        np.save("v.npy", np.arange(5, dtype="f4"))
        printed = self.output(f"run triple --global 5 v=v.npy --save v=out.npy {self.nats}")
        self.assertIn("(alpha)", printed)
        self.assertEqual(np.load("out.npy").tolist(), [0, 3, 6, 9, 12])
        self.fails(f"run sum x=v.npy out=zeros:1 --device name:alpha {self.nats}", "sum")

        self.assertIn("alpha is draining", self.end(worker))
        self.assertEqual(self.workers(self.nats), [])

    def test_a_worker_that_crashes_says_so(self):
        Path("wild.cl").write_text("kernel void wild(global float *v, ulong k) { v[k] = 1; }")
        worker = self.serve(f"wild.cl {self.nats} --lease 60s --only kernels")
        line = f"run wild --global 1 v=zeros:4 k={1 << 52} {self.nats}"
        self.fails(line, "its process has crashed with SIGSEGV")
        self.assertNotEqual(worker.wait(), 0)

    def test_a_worker_passes_the_self_test(self):
        worker = self.serve(f"{self.nats} --name alpha --lease 60s --only kernels")
        self.assertRegex(self.output(f"selftest --device cluster {self.nats}"), "ok +alpha")
        self.end(worker, signal.SIGINT)

    def test_the_environment_names_a_server_only_for_commands_that_need_one(self):
        self.environment["GPUBRIDGE_NATS_URL"] = self.server.url
        self.environment["GPUBRIDGE_CLUSTER"] = self.cluster
        worker = self.serve("--name alpha --lease 60s")
        self.assertEqual(len(self.workers("")), 1)
        self.assertNotIn("alpha", self.output("devices"))
        self.end(worker)

    def test_a_stream_with_fewer_replicas_than_are_asked_for_is_pointed_out(self):
        options = f"{self.nats} --lease 60s --only kernels"
        self.assertNotIn("replicas", self.end(self.serve(options)))
        self.assertIn("replicas: 1, not 3", self.end(self.serve(f"{options} --replicas 3")))

    def test_a_name_in_use_is_refused(self):
        worker = self.serve(f"{self.nats} --name alpha --lease 2s")
        self.fails(f"serve {self.nats} --name alpha", "alpha is running already", timeout=60)
        self.end(worker)

    def test_only_an_interrupt_ends_a_drain_that_cannot_finish(self):
        server = self.start_server()
        worker = self.serve(f"--nats {server.url} --lease 60s")
        server.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
        worker.terminate()
        eventually(lambda: "is draining" in worker.log.read_text())
        worker.terminate()
        status = Path(f"/proc/{worker.pid}/status")
        eventually(lambda: re.search(r"ShdPnd:\s0+\n", status.read_text()))
        self.end(worker, signal.SIGINT, status=128 + signal.SIGINT)

    def test_bad_input_is_refused(self):
        Path("twin.cl").write_text("kernel void triple(global float *v) {}")
        Path("bad.cl").write_text("kernel void")
        for options, words in {
            "--name a.*": "letters, digits",
            "--name >": "letters, digits",
            "--client a.>": "a client's name",
            "--lease 100ms": "200 ms to 60 s",
            "--lease 5": "--lease: '5' is not a time",
            "--memory lots": "--memory: 'lots' is not a size",
            "--shards 0": "--shards takes",
            "--replicas 0": "--replicas takes",
            "--replicas 3": "replicas > 1 not supported",
            "--only both": "--only takes",
            "--kernels ,": "--kernels needs",
            "-DFACTOR=3": "needs a FILE",
            "absent.cl": "absent.cl",
            "bad.cl": "bad.cl:1",
            "-DFACTOR=3 my-counter.cl twin.cl": "an earlier file has 'triple'",
        }.items():
            with self.subTest(options):
                self.refuses(f"serve {self.nats} {options}", words, timeout=60)
        self.refuses(f"cluster --nats {self.server.url} --cluster *", "a cluster's name")
        self.refuses("cluster", "needs --nats URL")
        self.refuses("devices --user ann", "--user needs --nats")

    def test_a_server_that_will_not_do_is_told_from_one_that_is_not_there(self):
        server = self.start_server(jetstream=False)
        self.fails(f"serve --nats {server.url}", "no JetStream", "-js", timeout=60)
        server.halt()
        self.fails(f"cluster --nats {server.url}", f"cannot connect to NATS at {server.address}")
        server = self.start_server("max_payload: 512")
        self.fails(f"cluster --nats {server.url}", "max_payload is 512 bytes")

    def test_the_smallest_messages_that_are_allowed_carry_a_catalog_and_a_launch(self):
        nats = f"--nats {self.start_server('max_payload: 4096').url}"
        worker = self.serve(f"{nats} --lease 60s")
        np.save("x.npy", np.arange(10000, dtype="f4"))
        self.output(f"run saxpy a=1 x=x.npy y=zeros:10000 --save y=y.npy --device cluster {nats}")
        self.assertEqual(np.load("y.npy").tolist(), list(range(10000)))
        self.end(worker)

    def test_only_a_cluster_needs_the_cluster_library(self):
        loaded = subprocess.run(["ldd", PROGRAM], capture_output=True, text=True).stdout
        self.assertNotRegex(loaded, "libnats|libssl|gpubridge-cluster")
        (core,) = [line.split()[2] for line in loaded.splitlines() if "libgpubridge.so" in line]
        Path("bin").mkdir()
        Path("lib").mkdir()
        self.program = shutil.copy(PROGRAM, "bin")
        shutil.copy(core, "lib")
        self.assertIn("saxpy(", self.output("kernels saxpy"))
        self.fails(f"cluster {self.nats}", "needs libgpubridge-cluster")
