"""Fits one path with adelie, for train.py. It runs apart, as adelie needs numpy 1.

    python benchmarks/train_adelie.py FOLDER

adelie does not standardise, so x and y are scaled before its clock starts, and lambda with them.
"""

import json
import sys
import time
from pathlib import Path

import adelie
import numpy as np

x, y, penalty, lambdas = (
    np.load(Path(sys.argv[1], f"{name}.npy")) for name in ("x", "y", "penalty", "lambdas")
)
x -= x.mean(axis=0)
x /= np.sqrt(np.einsum("ij,ij->j", x, x) / len(y))
settings = {"penalty": penalty / penalty.mean(), "lmda_path": lambdas / y.std(), "alpha": 0.5}
family = adelie.glm.gaussian((y - y.mean()) / y.std())
start = time.process_time()
state = adelie.grpnet(x, family, early_exit=False, progress_bar=False, **settings)
print(json.dumps([time.process_time() - start, state.devs.tolist()]))
