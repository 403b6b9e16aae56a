"""Groups of rows that belong together, such as by person and by family."""

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Ints


def linked(labels: pd.DataFrame) -> Ints:
    """Rows that share a label in any column are one group. A missing label links no rows."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = pd.Series(np.arange(len(labels)), labels.index)
    firsts = [rows.groupby(column).transform("first").fillna(rows) for _, column in labels.items()]
    ends = np.tile(rows, len(firsts)), np.ravel(firsts).astype(np.intp)
    links = coo_array((np.ones(len(ends[0])), ends), (len(rows), len(rows)))
    return pd.factorize(connected_components(links, directed=False)[1])[0]
