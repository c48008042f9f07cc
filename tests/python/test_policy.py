"""Policies, from dicts, YAML and files, and on a running runtime."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

import numpy as np
import pytest

import gpubridge as gb


def test_a_dict_yaml_and_a_file_give_one_policy(tmp_path):
    yaml = "backends: [cpu]\nprefer_gpu: no\ncpu:\n  threads: 3\n  spin: 2ms\n"
    file = tmp_path / "policy.yaml"
    file.write_text(yaml.replace("\n", "\r\n"), encoding="utf-16")
    settings = {"backends": ("cpu",), "prefer_gpu": False, "cpu.threads": np.int64(3)}
    policy = gb.Policy(settings | {"cpu": {"spin": timedelta(milliseconds=2)}})
    assert policy == gb.Policy.parse(yaml) == gb.Policy.load(file) != gb.Policy()
    assert "threads: 3" in str(policy)


def test_awkward_values_arrive_whole(tmp_path):
    folder = tmp_path / 'a "b": [c], #é 😀'
    policy = gb.Policy({"cache.path": folder, "sharing.priority": gb.Priority.LOW})
    assert gb.Policy.parse(policy.format()) == policy
    assert "[c], #é 😀" in policy.format()
    assert "priority: low" in policy.format()


def test_keys_that_depend_on_each_other_come_in_any_order():
    policy = gb.Policy({"sharing.tenant": "web", "tenants": [{"name": "web", "weight": 2}]})
    policy.update({"memory.pool_limit": "1MiB"})
    policy.update({"memory.initial_pool": "2MiB", "memory.pool_limit": 4 << 20})
    assert "initial_pool: 2MiB" in policy.format()


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"memory.pool_limt": 1}, gb.PolicyError, "^memory.pool_limt: .*memory.pool_limit"),
        ({"prefer_gpu": "flase"}, gb.PolicyError, "flase"),
        ({"cpu.spin": 0.5}, gb.PolicyError, "cpu.spin"),
        ({"cpu.threads": 2, "cpu": {"threads": 3}}, gb.PolicyError, "twice"),
        ({"cpu.threads": None}, TypeError, "threads"),
        ({3: 4}, TypeError, "strings"),
        ("cpu: {}", TypeError, "Policy.parse"),
    ],
)
def test_a_bad_change_is_named_and_changes_nothing(settings, error, words):
    policy = gb.Policy()
    with pytest.raises(error, match=words):
        policy.update(settings if isinstance(settings, str) else {"blas": "off"} | settings)
    assert policy == gb.Policy()


def test_copies_and_pickles_are_independent():
    policy = gb.Policy({"cpu.threads": 2})
    for other in (copy.copy(policy), pickle.loads(pickle.dumps(policy))):
        assert other == policy
        other.set("cpu.threads", 5)
        assert other != policy


def test_check_finds_an_unknown_backend():
    with pytest.raises(gb.PolicyError, match="cdua"):
        gb.Policy({"backends": ["cdua"]}).check()


@pytest.mark.parametrize(
    ("policy", "error", "words"),
    [
        ("backends: [cpu]", gb.PolicyError, "Policy.parse"),
        ("missing.yaml", gb.Error, "missing.yaml"),
        ("a\0b", ValueError, "null"),
        (3, TypeError, "int"),
    ],
)
def test_a_runtime_refuses_what_is_no_policy(policy, error, words):
    with pytest.raises(error, match=words):
        gb.Runtime(policy=policy)


def test_a_running_runtime_takes_changes(tmp_path):
    file = tmp_path / "policy.yaml"
    file.write_text("backends: [cpu]\nretry: {attempts: 7}\n")
    with gb.Runtime(policy=file) as rt:
        assert rt.get_policy() == gb.Policy.load(file)
        file.write_text("backends: [cpu]\nretry: {attempts: 8}\n")
        rt.reload_policy()
        rt.update_policy({"prefer_gpu": False})
        expected = gb.Policy({"backends": ["cpu"], "retry.attempts": 8, "prefer_gpu": False})
        assert rt.get_policy() == expected
        with pytest.raises(gb.PolicyError, match="cpu.threads"):
            rt.update_policy({"cpu.threads": 77})
        with pytest.raises(gb.NotFoundError):
            rt.reload_policy()
        assert rt.get_policy() == expected
        rt.set_policy({"backends": ["cpu"]})
        assert rt.get_policy() == gb.Policy({"backends": ["cpu"]})
        rt.reload_policy(file)
        assert rt.get_policy() == gb.Policy.load(file)


def test_updates_on_two_threads_are_both_kept(rt):
    others = []

    class Slow(dict):
        """Has the other thread update while this one's update is under way."""

        def items(self):
            others.append(pool.submit(rt.update_policy, {"retry.attempts": 7}))
            wait(others, timeout=0.02)
            return super().items()

    with ThreadPoolExecutor(1) as pool:
        rt.update_policy(Slow(prefer_gpu=False))
    expected = gb.Policy({"backends": ["cpu"], "retry.attempts": 7, "prefer_gpu": False})
    assert rt.get_policy() == expected
