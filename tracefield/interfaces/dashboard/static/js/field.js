// The field: its patterns by weight or by a search, its stability, and who learned from whom.

import { coalesced } from "./api.js";
import { meter, trend } from "./charts.js";
import { fill, h } from "./dom.js";
import { count, decimal, percent, plural } from "./format.js";
import { agentName, badge, empty, figure, heading, loading, name, searchBox } from "./parts.js";
import { move, place } from "./place.js";
import { formula, hitCard } from "./scores.js";

export function fieldView(mission) {
  const figures = h("div.card.figures", {}, loading(1));
  const caption = h("div");
  const list = h("div.scroll", {}, loading(8));
  const stability = h("div.padded", {}, loading(3));
  const lessons = h("div.scroll.padded", {}, loading(3));
  const box = searchBox("Search the field. Nothing is logged or reinforced.", place.q, (q) =>
    move({ q }),
  );
  let searched = null;
  let found = null;

  function showFound() {
    if (!place.q) return;
    const { hits, lexical_weight: share } = found;
    fill(caption, heading(`Best ${plural(hits.length, "match", "matches")}`, formula()));
    fill(
      list,
      hits.map((hit, at) => hitCard(hit, at + 1, share, labels(hit))),
      !hits.length && empty("Nothing matches", "Try other words, or a later moment."),
    );
  }

  // Apart from the rest, since the first search of a moment must load its passages.
  const search = coalesced(
    async () => {
      if (!place.q) return;
      found = await mission.get("views/search", { text: place.q, as_of: place.seq });
      showFound();
    },
    (problem) => {
      found = null;
      if (place.q) fill(list, empty("The field cannot be searched", problem.message));
      if (problem.isOutage) mission.report(problem);
    },
    100,
  );

  function show(frame, learned) {
    const { measure, patterns } = frame;
    fill(
      figures,
      figure("Stability", decimal(measure.stability), "0.6 × mean strength + 0.4 × organization"),
      figure("Mean strength", decimal(measure.mean_strength)),
      figure("Organization", decimal(measure.organization), "How even the weights are"),
      figure("Active patterns", count(measure.active)),
      figure("Archived", count(measure.archived), "Faded out of queries, but never deleted"),
    );
    if (mission.history)
      fill(stability, trend(mission.history.stability, frame.seq, 1, "Stability"));
    fill(
      lessons,
      learned.length
        ? matrix(learned)
        : empty("Nobody has yet", "This fills in as queries find other agents’ patterns."),
    );
    if (document.activeElement !== box.input) box.input.value = place.q ?? "";
    const asked = place.q && `${mission.revision} ${frame.seq} ${place.q}`;
    if (asked !== searched) {
      found = null;
      search();
    } else if (found) showFound(); // The agents may have got their colours since.
    searched = asked;
    if (asked) return;
    const heaviest = Math.max(1, patterns[0]?.weight ?? 0);
    const some = patterns.length < measure.pattern_count;
    fill(
      caption,
      heading(
        "Patterns by weight",
        some && `the heaviest ${patterns.length} of ${count(measure.pattern_count)}`,
      ),
    );
    fill(
      list,
      patterns.map((pattern) => patternRow(pattern, heaviest)),
    );
  }

  const element = h(
    "div.field",
    {},
    figures,
    h("section.card.patterns", {}, h("div.padded", {}, box.element), caption, list),
    h("section.card", {}, heading("Stability over time"), stability),
    h("section.card", {}, heading("Who learned from whom"), lessons),
  );
  return { element, show, load: (seq) => mission.get("views/lessons", { as_of: seq }) };
}

const labels = (pattern) => [
  pattern.seq === 1 && badge("info", "goal"),
  pattern.tags.slice(0, 6).map((tag) => h("bdi.tag", {}, tag)),
  pattern.access_count > 0 && h("span", {}, `used ${count(pattern.access_count)}×`),
];

const patternRow = (pattern, heaviest) =>
  h(
    "article.pattern",
    { "data-key": pattern.id },
    h(
      "div",
      {},
      h(
        "p.text",
        { dir: "auto", tabindex: 0 },
        pattern.key && [name(pattern.key), " "],
        pattern.text || h("em", {}, "This text has been erased."),
      ),
      h("div.byline", {}, agentName(pattern.agent_id), labels(pattern)),
    ),
    h(
      "span.weight",
      {},
      meter(pattern.weight / heaviest, "var(--weight)"),
      decimal(pattern.weight),
    ),
  );

function matrix(lessons) {
  const distinct = (role) => [...new Set(lessons.map((lesson) => lesson[role]))].sort();
  const teachers = distinct("teacher");
  const most = Math.max(...lessons.map((lesson) => lesson.count));
  function cell(learner, teacher) {
    const times = lessons.find((one) => one.learner === learner && one.teacher === teacher)?.count;
    if (!times) return h("td");
    const title = `${learner} found ${teacher}’s patterns in ${plural(times, "query", "queries")}`;
    return h(
      "td",
      { title, style: `--share: ${percent(0.12 + (0.5 * times) / most)}` },
      count(times),
    );
  }
  const row = (learner) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, agentName(learner)),
      teachers.map((one) => cell(learner, one)),
    );
  return h(
    "table.lessons",
    { "data-crowded": teachers.length > 3 },
    h(
      "caption",
      {},
      "Queries by the agent on the left whose best hits the agent above wrote. At most 12 of each.",
    ),
    h(
      "tr",
      {},
      h("th"),
      teachers.map((one) => h("th", { scope: "col" }, agentName(one))),
    ),
    distinct("learner").map(row),
  );
}
