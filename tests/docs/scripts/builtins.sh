# shellcheck shell=bash
numpy 'np.save("numbers.npy", np.arange(101, dtype=np.int32))'
printf aab >photo.jpg
example commands
says sum/u64 5050
numpy 'assert list(np.load("bins.npy")[97:99]) == [2, 1]'
