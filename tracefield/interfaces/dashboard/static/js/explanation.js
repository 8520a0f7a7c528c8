// What an agent saw when it asked, and why.

import { coalesced } from "./api.js";
import { fill, h } from "./dom.js";
import { clock, count, plural } from "./format.js";
import { iconButton } from "./icons.js";
import { agentName, badge, empty, heading, loading } from "./parts.js";
import { linkTo, move, place } from "./place.js";
import { formula, hitCard } from "./scores.js";

export function explanationPanel(mission) {
  const body = h("div.scroll");
  const close = () => move({ explain: null });
  const element = h(
    "aside.card.explanation",
    { hidden: true, tabindex: -1, "aria-label": "Explanation" },
    h(
      "header.heading",
      {},
      h("h2", {}, "What the agent saw, and why"),
      iconButton("close", "Close", close),
    ),
    body,
  );
  let seq = null;
  let opener = null;
  let explained = null;
  const redraw = () => explained?.seq === seq && fill(body, described(explained));

  const load = coalesced(
    async () => {
      if (seq === null) return;
      explained = await mission.get("explain", { seq });
      if (explained.hits) redraw();
      else fill(body, empty("That event is no query", "Choose one in the timeline."));
    },
    (problem) => {
      explained = null;
      fill(body, empty("This query cannot be explained", problem.message));
      if (problem.isOutage) mission.report(problem);
    },
  );

  function update() {
    if (seq === place.explain) {
      redraw(); // Its links lead to the view in use.
      return;
    }
    seq = place.explain;
    element.hidden = seq === null;
    if (seq === null) {
      opener?.focus();
      return;
    }
    opener = document.activeElement;
    fill(body, loading(6));
    element.focus();
    load();
  }

  addEventListener("keydown", ({ key }) => key === "Escape" && seq && close(), {
    signal: mission.signal,
  });
  return { element, update, redraw, load };
}

function described(query) {
  const shown = (hit, at) =>
    hitCard(hit, at + 1, query.lexical_weight, hit.reinforced && badge("good", "reinforced"));
  const missed = (miss) => hitCard(miss, "–", query.lexical_weight, h("bdi", {}, miss.why));
  const filters = [
    `top ${count(query.top_k)}`,
    query.tags.length && `tagged ${query.tags.join(", ")}`,
    query.from_agents.length && `from ${query.from_agents.join(", ")}`,
    query.include_archived && "with archived patterns",
    query.left_out && `${plural(query.left_out, "hit")} did not fit the budget`,
  ];
  return [
    h(
      "div.question",
      {},
      h(
        "div.byline",
        {},
        agentName(query.agent_id),
        `asked at ${clock(query.at)}`,
        h("a", { href: linkTo({ seq: query.seq }) }, `event ${count(query.seq)}`),
      ),
      h("blockquote", { dir: "auto" }, query.text.slice(0, 2000)),
      h("small", {}, filters.filter(Boolean).join(" · ")),
    ),
    heading(`Shown: ${plural(query.hits.length, "hit")}`, formula()),
    query.hits.slice(0, 100).map(shown),
    query.excerpt !== null && [
      heading("Shown in part", "the best hit, cut to the budget"),
      h("div.question", {}, h("blockquote", { dir: "auto" }, query.excerpt)),
    ],
    !query.hits.length &&
      !query.left_out &&
      empty("Nothing matched", "The agent was shown no pattern."),
    query.near_misses.length > 0 && [
      heading("Near misses", query.partial && "approximate, since text was erased"),
      h("div.misses", {}, query.near_misses.map(missed)),
    ],
  ];
}
