"""AnnData objects and .h5ad files: `X`, with samples as observations and probes as variables."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pacebridge.core.arrays import Ints
from pacebridge.core.errors import InputError
from pacebridge.io.betas.memory import IndexedGrid, as_slice
from pacebridge.io.betas.probes import as_names

if TYPE_CHECKING:
    from anndata import AnnData


class AnnDataGrid(IndexedGrid):
    def __init__(self, origin: str, data: "AnnData") -> None:
        super().__init__(origin, as_names(data.obs_names), as_names(data.var_names))
        self._data, self.in_memory = data, not data.isbacked
        if not ("X" in data.file if data.isbacked else data.X is not None):
            raise InputError(f"{origin} has no X. Put the layer that holds the betas in X.")

    def take(self, rows: Ints, columns: Ints) -> NDArray[Any]:
        cells = self._data.X[as_slice(rows)][:, as_slice(columns)]
        return np.asarray(cells.toarray() if hasattr(cells, "toarray") else cells)


class H5adGrid(AnnDataGrid):
    """The matrix stays on the disk."""

    def __init__(self, path: Path) -> None:
        try:
            import anndata
        except ImportError:
            raise InputError(
                f"{path} is an AnnData file. To read it, pip install 'pacebridge[anndata]'."
            ) from None
        try:
            data = anndata.read_h5ad(path, backed="r")
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{path} cannot be read as AnnData ({error}). Save it again with write_h5ad()."
            ) from None
        super().__init__(str(path), data)
        self._path = path.resolve()

    def __reduce__(self) -> tuple[type["H5adGrid"], tuple[Path]]:
        return H5adGrid, (self._path,)
