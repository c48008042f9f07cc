# shellcheck shell=bash
numpy 'np.save("ids.npy", np.arange(1000000)[::-1])'
example sort
numpy 'assert (np.load("sorted.npy") == np.arange(1000000)).all()'
