# shellcheck shell=bash
shown sgemm "$(gpubridge kernels sgemm)"
shown convolve "$(gpubridge kernels convolve-2d)"
numpy 'a, b = np.random.default_rng(1).integers(9, size=(2, 300, 100)).astype("f4")
np.save("a.npy", a[:200]); np.save("b.npy", b.T)'
example multiply
numpy 'assert (np.load("c.npy") == (np.load("a.npy") @ np.load("b.npy")).ravel()).all()'
