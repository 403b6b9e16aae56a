"""What the private R is made of."""

from typing import Literal

Platform = Literal["linux-64", "linux-aarch64", "osx-64", "osx-arm64"]

CONDA_FORGE = "https://conda.anaconda.org/conda-forge"
CRAN = "https://cloud.r-project.org"

CONDA_PACKAGES = {
    "emmeans": ">=2.0,<3",
    "flexsurv": ">=2.3,<3",
    "glmnet": ">=4.1,<6",
    "jsonlite": ">=2.0,<3",
    "lme4": ">=2.0,<3",
    "lmerTest": ">=3.1,<4",
    "lmtest": ">=0.9,<1",
    "MASS": ">=7.3,<8",
    "nlme": ">=3.1,<4",
    "nnet": ">=7.3,<8",
    "pbapply": ">=1.7,<2",
    "plm": ">=2.6,<3",
    "quadprog": ">=1.5,<2",
    "sandwich": ">=3.1,<4",
    "survey": ">=4.4,<5",
    "survival": ">=3.8,<4",
}
ENGINE_SPECS = ["python 3.12.*", "r-base 4.5.*", "rpy2 >=3.6,<3.7"]
PACKAGE_SPECS = {name: f"r-{name.lower()} {versions}" for name, versions in CONDA_PACKAGES.items()}
SPECS = [*ENGINE_SPECS, *PACKAGE_SPECS.values()]
"""An installation, or a downloaded folder, is current if it was asked for exactly these."""
