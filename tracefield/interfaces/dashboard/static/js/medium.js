// The medium: the graph as a heat map, beside its hottest nodes or one node's history.

import { coalesced } from "./api.js";
import { meter, roundUp, trend } from "./charts.js";
import { fill, h } from "./dom.js";
import { FAMILIES, eventRow } from "./events.js";
import { count, decimal, plural } from "./format.js";
import { graphCanvas } from "./graph.js";
import { icon, iconButton } from "./icons.js";
import { agentName, badge, empty, heading, loading, name, searchBox } from "./parts.js";
import { linkTo, move, place } from "./place.js";

const HOTTEST = 7;
const LOWEST_TOP = 0.1;

export function mediumView(mission) {
  const graph = graphCanvas((node) => move({ node }), mission.signal);
  const cover = h("div.cover", {}, loading(3));
  const legend = h("div.legend");
  const extent = h("p.extent");
  const upper = h("section.card", {}, loading());
  const lower = h("section.card.grow", {}, loading(6));
  // Ticks are left out: on a clocked mission they would push everything else off the list.
  const kinds = FAMILIES.flatMap((family) => family.kinds).filter((kind) => kind !== "tick");

  async function load(seq) {
    const id = place.node;
    if (id === null)
      return { events: await mission.get("views/events", { as_of: seq, kinds, limit: 20 }) };
    return { id, ...(await mission.get("views/node", { as_of: seq, node_id: id })) };
  }

  function preview({ medium }) {
    const top = roundUp(Math.max(LOWEST_TOP, ...medium.nodes.map((node) => node.level)));
    graph.show(medium, top, place.node);
    fill(
      cover,
      !medium.node_count &&
        empty(
          "No graph at this moment",
          "Give the mission one with ",
          h("code", {}, `tracefield graph import ${mission.id} PATH`),
        ),
    );
    fill(legend, medium.node_count > 0 && legendOf(medium, top));
    const whole = `${plural(medium.node_count, "node")} · ${plural(medium.edge_count, "edge")}`;
    const part = partOf(medium);
    fill(
      extent,
      part && h("strong", {}, `Too large to draw whole: ${part} of `),
      medium.node_count > 0 && whole,
    );
    if (place.node === null) fill(upper, hottest(medium, top));
  }

  function show(frame, loaded) {
    preview(frame);
    if (loaded.id) fill(upper, nodeDetail(frame, loaded));
    fill(
      lower,
      heading(loaded.id ? "Its history" : "Latest events"),
      h(
        "div.scroll.events",
        {},
        loaded.events.map(eventRow),
        !loaded.events.length && empty("Nothing yet", "Nobody has marked or claimed this node."),
      ),
    );
  }

  const zoomButtons = h(
    "div.zoom",
    {},
    iconButton("plus", "Zoom in", () => graph.zoom(1.4)),
    iconButton("minus", "Zoom out", () => graph.zoom(1 / 1.4)),
    iconButton("fit", "Fit the graph", graph.refit),
  );
  const map = h(
    "section.card.map",
    {},
    nodeFinder(mission),
    graph.element,
    cover,
    extent,
    legend,
    zoomButtons,
  );
  return {
    element: h("div.medium", {}, map, h("div.rail", {}, upper, lower)),
    load,
    preview,
    show,
  };
}

function partOf({ nodes, edges, node_count, edge_count, hottest_count }) {
  if (nodes.length === node_count)
    return edges.length < 2 * edge_count && plural(edges.length / 2, "edge");
  const others = nodes.length - hottest_count;
  return `the hottest ${count(hottest_count)}${others ? ` and ${count(others)} more` : ""}`;
}

function nodeFinder(mission) {
  const found = h("div.card.found", { onclick: clear });
  const search = coalesced(async () => {
    const text = box.input.value.trim();
    const ids = text ? await mission.get("views/nodes", { text }) : [];
    const link = (node) => h("a", { href: linkTo({ node }) }, name(node));
    if (text === box.input.value.trim()) {
      fill(
        found,
        ids.map(link),
        Boolean(text) && !ids.length && h("small", {}, "No node has that in its id."),
      );
    }
  }, mission.report);
  const box = searchBox("Find a node", null, search);
  function clear() {
    box.input.value = "";
    box.input.focus();
    setTimeout(() => fill(found));
  }
  box.input.addEventListener("keydown", async ({ key }) => {
    if (key !== "Enter") return;
    await search();
    found.querySelector("a")?.click();
  });
  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const stops = [box.input, ...found.querySelectorAll("a")];
    stops[stops.indexOf(event.target) + step]?.focus();
  }
  return h("div.finder", { onkeydown }, box.element, found);
}

function legendOf(medium, top) {
  const key = (kind, applies) =>
    h("span", {}, h(`i.key.${kind}`), `${count(medium.nodes.filter(applies).length)} ${kind}`);
  return [
    h("span", {}, "0", h("i.ramp"), count(top)),
    key("claimed", (node) => node.holder),
    key("urgent", (node) => node.urgent),
    key("resolved", (node) => node.status === "resolved"),
    key("finished", (node) => node.status === "finished"),
  ];
}

function hottest(medium, top) {
  const warm = medium.nodes.filter((node) => node.level > 0).sort((a, b) => b.level - a.level);
  const row = (node) =>
    h(
      "a.hot",
      { href: linkTo({ node: node.id }), "data-key": node.id },
      h("span", {}, name(node.id), node.urgent && h("i.key.urgent", { title: "Urgent" })),
      meter(node.level / top, "var(--ramp)"),
      h("span.number", {}, decimal(node.level)),
    );
  const finished = medium.nodes.filter((node) => node.status === "finished");
  const isDone = finished.length > 0 && finished.length === medium.node_count;
  const nothing = isDone
    ? empty("Every node is finished", "Press play to watch how the work spread.")
    : empty("Nothing is warm", "A node warms when an agent leaves a trace on it or near it.");
  return [
    heading("Hottest nodes"),
    warm.length ? h("div.hots", {}, warm.slice(0, HOTTEST).map(row)) : nothing,
  ];
}

function nodeDetail(frame, { id, levels, claim }) {
  const node = frame.medium.nodes.find((one) => one.id === id);
  const top = roundUp(Math.max(LOWEST_TOP, ...levels.map(([, level]) => level)));
  const close = h(
    "a.square",
    { href: linkTo({ node: null }), "aria-label": "Back to the hottest nodes" },
    icon("close"),
  );
  const statuses = {
    held: ["info", "claimed"],
    expired: ["warn", "lease expired"],
    finished: ["good", "finished"],
  };
  return [
    h("header.heading", {}, h("h2", {}, name(id)), close),
    h(
      "div.padded.detail",
      {},
      h(
        "div.byline",
        {},
        node
          ? h("span", {}, "level ", h("strong", {}, decimal(node.level)))
          : "Not in the graph at this moment",
        node?.urgent && badge("bad", "urgent"),
        node?.status === "resolved" && badge("good", "resolved"),
        claim && [badge(...statuses[claim.status]), agentName(claim.agent_id)],
      ),
      trend(levels, frame.seq, top, "Level"),
    ),
  ];
}
