"""Times `pacebridge --help` beside importing pandas: wall time, the best of 15 alternating runs."""

import subprocess
import sys
import time
from pathlib import Path

COMMANDS = (
    [Path(sys.executable).with_name("pacebridge"), "--help"],
    [sys.executable, "-c", "import pandas"],
)


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    ours, pandas = map(min, zip(*(map(seconds, COMMANDS) for _ in range(15)), strict=True))
    print(f"`pacebridge --help` takes {ours:.2f} s, and `import pandas` {pandas:.2f} s.")
