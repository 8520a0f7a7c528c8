"""tracefield beside Chroma, Qdrant's local mode, mem0 and LangGraph's store, in one run.

Every store holds the same real sentences and gets the same questions, in turns. "Vectors given"
looks each vector up, which times the engine alone. "From text" adds each side's embedder: the
default one for tracefield, and the same model on sentence-transformers for the peers. tracefield
runs on its embedded server, with its worker. The floor is one fsynced append to that server,
after the default model has embedded the text if the work is from text.
"""

import contextlib
import logging
import tempfile

import redis

import tracefield
from benchmarks import corpus, report
from benchmarks import peer_stores as stores
from benchmarks.timing import data_folder, embedded_server, interleaved, seconds
from tracefield.embedding import encoder_for
from tracefield.embedding.minilm import MiniLM

SIZES = (1_000, 5_000, 10_000)
CALLS = 100
PEERS = ("Chroma", "Qdrant", "mem0", "LangGraph")
TARGETS = {
    "query, vectors given": (["Chroma"], 2),
    "inject, vectors given": (["Chroma"], 10),
    "query, from text": (PEERS, 6),
    "inject, from text": (PEERS, 5),
}


def compare(url, given, model, texts, fresh, questions):
    """{(work, size): {side: ms}}. The stores grow from one size to the next."""
    with contextlib.ExitStack() as stack:
        folders = [stack.enter_context(tempfile.TemporaryDirectory()) for _ in range(2)]
        clients = [stack.enter_context(tracefield.connect(embedder=e)) for e in (given, None)]
        ours = dict(
            zip(("vectors given", "from text"), map(stores.Tracefield, clients), strict=True)
        )
        peers = {
            "Chroma": stores.Chroma.persistent(given.embed, folders[0]),
            "Qdrant": stores.Qdrant(given.embed),
            "mem0": stores.Mem0(given.embed, folders[1]),
            "LangGraph": stores.LangGraph(given.embed),
        }
        raw, embed, results, held = redis.Redis.from_url(url), MiniLM().embed, {}, 0
        floors = {
            "vectors given": lambda text: raw.xadd("floor", {"e": bytes(2000)}),
            "from text": lambda text: raw.xadd("floor", {"e": embed([text]).tobytes().ljust(2000)}),
        }
        for size in SIZES:
            for start in range(held, size, 1000):
                batch = texts[start : min(size, start + 1000)]
                for store in (*ours.values(), *peers.values()):
                    store.load(batch, given.embed(batch))
            for client in clients:
                for info in client.missions():
                    if info.embedder == ("given" if client is clients[0] else "all-MiniLM-L6-v2"):
                        client.projection(info.id).wait(timeout=120)
            held = size
            for source, vectors in (("vectors given", given.embed), ("from text", model.encode)):
                for peer in peers.values():
                    peer.vectors = vectors
                sides = {"tracefield": ours[source], **peers}
                for name, side in sides.items():
                    assert texts[0] in side.query(texts[0]), f"{name} does not find what it holds"
                new = [fresh.pop() for _ in range(CALLS // 2)]
                for work, inputs in (("query", questions), ("inject", new)):
                    calls = {name: getattr(side, work) for name, side in sides.items()}
                    calls["floor"] = floors[source]
                    results[f"{work}, {source}", size] = interleaved(
                        calls, inputs, rest_seconds=0.3
                    )
                for other in ours.values():
                    if other is not ours[source]:
                        other.load(new, None)
    return results


def bulk(model, messages):
    """Seconds for `inject_many`, and for sentence-transformers to encode the same passages."""
    encoder = encoder_for(None)
    passages = [text[start:end] for text in messages for start, end in encoder.passages(text)]
    ours, theirs = [], []
    with tracefield.connect() as client:
        for _ in range(3):
            mission = client.start("goal")
            ours.append(seconds(mission.field.inject_many, messages))
            client.delete(mission.id)
            theirs.append(seconds(model.encode, passages))
    ours, theirs = sorted(ours)[1], sorted(theirs)[1]
    columns = "messages", "passages", "`inject_many`, s", "their batch encode alone, s"
    report.table("bulk", columns, [(len(messages), len(passages), ours, theirs)])
    report.target("`inject_many` of agents' messages", f"{theirs / ours:.1f}×", theirs >= 5 * ours)


def write(results):
    rows = [(work, size, *ms.values()) for (work, size), ms in sorted(results.items())]
    report.table("peers", ("ms", "texts", "tracefield", *PEERS, "floor"), rows)
    for work, (rivals, factor) in TARGETS.items():
        times = [results[work, size] for size in SIZES]
        leads = [min(ms[rival] for rival in rivals) / ms["tracefield"] for ms in times]
        report.target(work.capitalize(), f"{report.span(leads)}×", min(leads) >= factor)


def draw(results):
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "peers"}
    works = sorted({work for work, _ in results}, reverse=True)
    figure, panels = plt.subplots(
        1, len(works), figsize=(11, 3.2), sharey=True, layout="constrained"
    )
    for panel, work in zip(panels, works, strict=True):
        for side in ("tracefield", *PEERS, "floor"):
            style = {"tracefield": {"lw": 3, "c": "black"}, "floor": {"ls": ":", "c": "grey"}}
            times = [results[work, size][side] for size in SIZES]
            panel.plot(SIZES, times, marker=".", label=side, **style.get(side, {}))
        panel.set(title=work, yscale="log", xticks=SIZES, xlabel="texts held")
        panel.yaxis.set_major_formatter("{x:g}")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("median ms, lower is better")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(report.IMAGES / "peers.svg", metadata={"Date": None})


def main():
    data = data_folder(__doc__)
    from sentence_transformers import SentenceTransformer

    logging.getLogger("mem0").setLevel(logging.ERROR)
    model = SentenceTransformer(stores.MODEL)
    texts = corpus.sentences(data, SIZES[-1] + len(SIZES) * CALLS)
    questions = corpus.questions(data, CALLS)
    given = corpus.GivenVectors([*texts, *questions, "goal"])
    with embedded_server() as url:
        results = compare(url, given, model, texts, texts[SIZES[-1] :], questions)
        write(results)
        draw(results)
        bulk(model, corpus.messages(data)[::2])


if __name__ == "__main__":
    main()
