"""The package does not need the cluster library, whether or not that is built."""

import shutil
from pathlib import Path

import gpubridge as gb


def test_importing_the_package_loads_no_libnats(run_python):
    loaded = run_python("import gpubridge; print(open('/proc/self/maps').read())")
    assert "libgpubridge.so" in loaded
    assert "libnats" not in loaded and "libgpubridge-cluster" not in loaded


def test_without_the_library_the_import_says_what_to_do(run_python, tmp_path, monkeypatch):
    shutil.copy(Path(gb.__file__).parents[2] / "lib/libgpubridge.so.0", tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    script = """
        try:
            import gpubridge.cluster
        except ImportError as error:
            print(error)
    """
    assert "install libnats-dev" in run_python(script)
    (tmp_path / "libgpubridge-cluster.so.0").write_text("not a library")
    assert "cannot be loaded" in run_python(script)
