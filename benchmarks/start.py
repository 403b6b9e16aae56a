"""Times small commands beside importing pandas: elapsed, the best of alternating runs."""

from timing import is_quick
from commands import PACEBRIDGE, measure_command
from cox import simulate

import compileall
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pacebridge

COX = "--scores pace --age age --adjust sex+smoking+bmi --time years --event died"


def commands(folder):
    """On simulated data."""
    betas, cohort, written = (folder / name for name in ("betas.csv", "cohort.csv", "out.csv"))
    probes = pacebridge.load_clock("horvath").weights.index
    probes = probes.union([f"cg{number:08}" for number in range(5_000 - len(probes))])
    values = np.random.default_rng(1).beta(2, 2, (len(probes), 72)).round(6)
    pd.DataFrame(values, probes).add_prefix("sample").to_csv(betas)
    simulate(3_500).to_csv(cohort, index=False)
    return {
        "`import pandas`": [sys.executable, "-c", "import pandas"],
        "`--help`": [PACEBRIDGE, "--help"],
        "`score`: Horvath, 5,000 probes by 72": [
            *(PACEBRIDGE, "score", betas, "--clock", "horvath", "-o", written)
        ],
        "`cox`: 3,500 rows": [PACEBRIDGE, "cox", cohort, *COX.split(), "-o", written],
    }


if __name__ == "__main__":
    runs = 3 if is_quick(__doc__) else 15
    compileall.compile_dir(Path(pacebridge.__file__).parent, quiet=1)  # as pip does
    with TemporaryDirectory() as folder:
        named = commands(Path(folder))
        rounds = [
            [measure_command(*command, runs=1).seconds for command in named.values()]
            for _ in range(runs)
        ]
    best = np.min(rounds, axis=0)
    print("| Command | Seconds | ÷ `import pandas` |\n|---|--:|--:|")
    for name, seconds in zip(named, best, strict=True):
        print(f"| {name} | {seconds:.2f} | {seconds / best[0]:.2f} |")
