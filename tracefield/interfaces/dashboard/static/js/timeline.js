// The timeline: a lane for each agent, and the events that led up to the moment.

import { bars } from "./charts.js";
import { fill, h } from "./dom.js";
import { FAMILIES, eventRow } from "./events.js";
import { count, percent } from "./format.js";
import { agentName, empty, heading, loading } from "./parts.js";
import { linkTo, move, place } from "./place.js";

const LISTED = 100;

export function timelineView(mission) {
  const lanes = h("div.lanes", { onclick: seekToClick }, loading());
  const families = h("div.chips", { role: "group", "aria-label": "Kinds of event" });
  const agents = h("select", {
    "aria-label": "Agent",
    onchange: () => move({ agent: agents.value || null }),
  });
  const list = h("div.scroll.events.wide", {}, loading(8));

  function seekToClick({ target, clientX }) {
    const box = target.closest(".strip")?.getBoundingClientRect();
    if (box)
      move({
        seq: Math.max(1, Math.round(((clientX - box.left) / box.width) * mission.history.seq)),
      });
  }

  function showLanes(history, seq) {
    const height = (lane, bin) => lane.counts.reduce((sum, counts) => sum + counts[bin], 0);
    const tallest = (lane) => Math.max(...lane.counts[0].map((_, bin) => height(lane, bin)));
    const most = Math.max(...history.lanes.map(tallest));
    const series = (lane) =>
      FAMILIES.map(({ id, colour }, at) => ({
        counts: lane.counts[at],
        colour: place.family && place.family !== id ? "var(--line)" : colour,
      }));
    const row = (lane) =>
      h(
        "div.lane",
        { "data-dimmed": Boolean(place.agent) && place.agent !== lane.agent_id },
        h(
          "a",
          { href: linkTo({ agent: place.agent === lane.agent_id ? null : lane.agent_id }) },
          agentName(lane.agent_id),
        ),
        h("span.strip", {}, bars(series(lane), most)),
        h("small", {}, count(lane.events)),
      );
    const hidden = history.agents.length - history.lanes.filter((lane) => lane.agent_id).length;
    lanes.style.setProperty("--now", percent(seq / history.seq));
    fill(
      lanes,
      history.lanes.map(row),
      hidden > 0 && h("small", {}, `and ${count(hidden)} quieter agents`),
    );
    const option = (agent) => h("option", { value: agent }, agent || "All agents");
    fill(agents, ["", ...history.agents.slice(0, 1000)].map(option));
    agents.value = place.agent ?? "";
  }

  function show(frame, events) {
    if (mission.history) showLanes(mission.history, frame.seq);
    const chip = ({ id, colour }) =>
      h(
        "a.chip",
        {
          href: linkTo({ family: id === place.family ? null : id }),
          style: `--colour: ${colour}`,
          "aria-current": id === place.family && "true",
        },
        id,
      );
    fill(families, FAMILIES.map(chip));
    fill(
      list,
      events.map(eventRow),
      !events.length &&
        empty("No such events so far", "Clear a filter, or move to a later moment."),
      events.length === LISTED &&
        h("a.more", { href: linkTo({ seq: events.at(-1).seq }) }, "Go back to earlier events"),
    );
  }

  const load = (seq) =>
    mission.get("views/events", {
      as_of: seq,
      agent_id: place.agent,
      kinds: FAMILIES.find(({ id }) => id === place.family)?.kinds,
      limit: LISTED,
    });
  const element = h(
    "div.timeline",
    {},
    h("section.card", {}, heading("Events by agent", "Click a lane to go to that moment"), lanes),
    h(
      "section.card.grow",
      {},
      h(
        "header.heading",
        {},
        h("h2", {}, "Up to this moment"),
        h("div.toolbar", {}, families, agents),
      ),
      list,
    ),
  );
  return { element, load, show };
}
