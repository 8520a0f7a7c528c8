"""What the evidence benchmarks share: their model, their Redis and their charts."""

import contextlib
import functools

import numpy as np

import tracefield
from benchmarks import report
from tests.support.servers import RedisServer
from tracefield.embedding.minilm import MiniLM

# Okabe and Ito's palette, which survives colour blindness.
GREY, SKY, ORANGE, PINK, GREEN, BLUE = (
    "#999999", "#56B4E9", "#E69F00", "#CC79A7", "#009E73", "#0072B2",
)  # fmt: skip


class RememberingModel(MiniLM):
    """The default model. Every arm embeds the same texts, so each is embedded once."""

    def __init__(self):
        super().__init__()
        self._vector = functools.cache(lambda text: MiniLM.embed(self, [text])[0])
        self.passages = functools.cache(self.passages)

    def embed(self, texts):
        return np.array([self._vector(text) for text in texts])


@contextlib.contextmanager
def redis_and_client(embedder=None):
    with (
        RedisServer() as server,
        tracefield.connect(server.url, embedder) as client,
    ):
        yield server, client


def bar_chart(name, title, unit, groups, series, *, shown="{:.0f}", line=None):
    """`series` is (label, colour, a value for each group). `line` is a level to mark."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4), layout="constrained")
    axes, width = figure.subplots(), 0.84 / len(series)
    for position, (label, colour, values) in enumerate(series):
        offsets = np.arange(len(groups)) + (position - (len(series) - 1) / 2) * width
        bars = axes.bar(offsets, values, width, label=label, color=colour)
        axes.bar_label(bars, fmt=shown, fontsize=8)
    if line is not None:
        axes.axhline(line, color="black", linewidth=0.7, linestyle=":", zorder=0)
    axes.set_xticks(range(len(groups)), groups, fontsize=8)
    axes.set(title=title, ylabel=unit)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    figure.savefig(report.IMAGES / f"evidence-{name}.png", dpi=100)
