import numpy as np
import pytest

from tracefield.core import diffusion
from tracefield.core.graph import Graph


# The last band is whole, short, or of one node; and some bands have no edges.
@pytest.mark.parametrize("band", [1, 7, 20, 59, 1000])
def test_bands_give_the_bits_of_adding_neighbours_in_rising_order(band, monkeypatch):
    monkeypatch.setattr(diffusion, "BAND", band)
    draw, graph = np.random.default_rng(band), Graph()
    edges = draw.choice([*range(20), *range(40, 60)], (300, 2)).astype("<i4")
    graph.add(list(map(str, range(60))), edges.tobytes())
    levels, stepped, share, scale = 10 ** draw.uniform(-8, 8, 60), np.zeros(60), 0.01, 0.99
    diffusion.Diffusion(graph.adjacency()).step(levels, share, scale, stepped)
    for row in range(60):
        inflow, neighbours = 0.0, graph.neighbours(row)
        for neighbour in neighbours:
            inflow += levels[neighbour]
        kept = levels[row] * ((1 - share * len(neighbours)) * scale)
        assert stepped[row] == kept + inflow * (share * scale)
