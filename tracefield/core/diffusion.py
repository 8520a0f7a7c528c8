"""One step of diffusion over a graph, arranged for the processor's cache.

The nodes go in bands, and a band's edges in the order of the neighbour that they read. So reads
run forwards through memory while writes stay in cache, and a row's length is never mispredicted.
Each node still adds its neighbours up in rising order, which fixes the bits of the sum.
"""

from typing import Any

import numpy as np

from tracefield.core.arrays import Floats
from tracefield.core.forks import fork_guard
from tracefield.core.graph import Adjacency

BAND = 2**15


class Diffusion:
    def __init__(self, adjacency: Adjacency) -> None:
        with fork_guard:
            from scipy.sparse import coo_array

        self.adjacency = adjacency
        self._retention: Floats = np.zeros(0)
        self._retention_for: tuple[float, float] | None = None
        count = len(adjacency.degrees)
        bands = [slice(first, min(first + BAND, count)) for first in range(0, count, BAND)]
        ends = [adjacency.starts[[band.start, band.stop]].tolist() for band in bands]
        # Ones only, so that a fused multiply-add gives the same bits as an add.
        ones = np.ones(max((end - start for start, end in ends), default=0))
        self._bands: list[tuple[slice, Any]] = []
        for band, (start, end) in zip(bands, ends, strict=True):
            degrees = adjacency.degrees[band]
            keys = adjacency.neighbours[start:end].astype(np.int64) << 32
            keys |= np.arange(len(degrees)).repeat(degrees)
            keys.sort()
            places = keys.astype(np.int32), (keys >> 32).astype(np.int32)
            self._bands.append(
                (band, coo_array((ones[: len(keys)], places), (len(degrees), count)))
            )

    def step(self, levels: Floats, share: float, scale: float, out: Floats) -> None:
        """Move `share` of each level along each of its edges, and scale the result."""
        if self._retention_for != (share, scale):
            self._retention_for = share, scale
            self._retention = (1 - share * self.adjacency.degrees) * scale
        for band, matrix in self._bands:
            inflow = matrix @ levels
            inflow *= share * scale
            kept = np.multiply(levels[band], self._retention[band], out=out[band])
            kept += inflow
