// The list of missions.

import { Problem, coalesced, get } from "./api.js";
import { bars, meter } from "./charts.js";
import { fill, h } from "./dom.js";
import { ago, count, decimal, plural, sentence } from "./format.js";
import { icon } from "./icons.js";
import { badge, brand, empty, lagBadge, loading, themeButton } from "./parts.js";

const SHOWN = 30;
const COLUMNS = ["Mission", "Agents", "Recent activity", "Stability", "Projection"];

export function missionsScreen(signal) {
  document.title = "Missions · tracefield";
  const summaries = new Map();
  const list = h("div.card.missions", {}, loading());
  const notice = h("div.notice", { role: "alert" });
  const total = h("span.soft");
  let missions = [];
  let wanted = "";

  const matching = () =>
    missions
      .filter(({ id, goal }) => `${id} ${goal}`.toLowerCase().includes(wanted))
      .sort((a, b) => b.created_at - a.created_at)
      .slice(0, SHOWN);

  function render() {
    const shown = matching();
    fill(total, shown.length < missions.length && `${shown.length} of `, count(missions.length));
    if (!missions.length) {
      fill(
        list,
        empty(
          "No missions yet",
          "Run ",
          h("code", {}, "tracefield demo"),
          " and watch one appear here, or open an exported file.",
        ),
      );
    } else if (!shown.length) {
      fill(list, empty("No mission matches", "The search covers ids and goals."));
    } else {
      const titles = h(
        "div.columns",
        {},
        COLUMNS.map((title) => h("span", {}, title)),
      );
      fill(
        list,
        titles,
        shown.map((mission) => row(mission, summaries.get(mission.id))),
      );
    }
  }

  let isOutage = false;
  function report(problem) {
    isOutage = problem.isOutage;
    fill(
      notice,
      isOutage && h("strong", {}, "Disconnected. "),
      sentence(problem.message),
      isOutage && " Trying again…",
    );
    list.toggleAttribute("data-stale", isOutage);
  }

  const refresh = coalesced(async () => {
    const found = [];
    for (let page = { next: "?" }; page.next; found.push(...page.items)) {
      const after = new URL(page.next, location.href).searchParams.get("after");
      page = await get("missions", { limit: 1000, after });
    }
    missions = found;
    if (isOutage) fill(notice);
    delete list.dataset.stale;
    render();
    for (const { id, seq } of matching()) {
      const known = summaries.get(id);
      if (signal.aborted || (known?.seq === seq && !known.lag)) continue;
      const summary = await get(`missions/${id}/views/summary`).catch((problem) => ({ problem }));
      summaries.set(id, { ...summary, seq: summary.problem?.isOutage ? null : seq });
      render();
    }
  }, report);

  const picker = h("input", { type: "file", hidden: true, onchange: openFile });
  async function openFile() {
    try {
      const { id } = await get("files", {}, { method: "POST", body: picker.files[0] });
      location.hash = `#/${id}`;
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      report(problem);
    }
    picker.value = "";
  }

  const search = h("input", {
    type: "search",
    placeholder: "Find a mission",
    "aria-label": "Find a mission",
    oninput() {
      wanted = search.value.trim().toLowerCase();
      render();
      refresh();
    },
  });
  const timer = setInterval(() => document.hidden || refresh(), 2000);
  signal.addEventListener("abort", () => clearInterval(timer));
  const element = h(
    "div.screen",
    {},
    h("header.top", {}, brand(), h("span.spacer"), themeButton()),
    notice,
    h(
      "main.home",
      {},
      h(
        "div.toolbar",
        {},
        h("h1", {}, "Missions ", total),
        h("span.spacer"),
        h("label.search", {}, icon("search"), search),
        h("button", { onclick: () => picker.click() }, icon("open"), "Open an export"),
        picker,
      ),
      list,
    ),
  );
  return { element, update: refresh };
}

export const isFile = (id) => id.startsWith("~");

export function statusBadge({ id, status }) {
  if (isFile(id)) return badge("info", "file");
  return badge(status === "open" ? "good" : "plain", status);
}

function row(mission, summary) {
  const about = h(
    "span.about",
    {},
    h("span", {}, h("strong", {}, mission.id.replace(/^~/, "")), statusBadge(mission)),
    h("bdi.goal", {}, mission.goal?.slice(0, 400) ?? "Its goal has been erased."),
  );
  const link = { href: `#/${mission.id}`, "data-key": mission.id };
  if (!summary?.measure) {
    return h(
      "a.mission",
      link,
      about,
      summary ? h("span.failed", {}, summary.problem.message) : loading(1),
    );
  }
  const { agents, activity, measure, lag } = summary;
  return h(
    "a.mission",
    link,
    about,
    h(
      "span.agents",
      {},
      agents.slice(0, 4).map((agent) => h("bdi.tag", {}, agent)),
      agents.length > 4 && h("span.soft", {}, `+${agents.length - 4}`),
      !agents.length && h("span.soft", {}, "none yet"),
    ),
    h(
      "span.cell",
      {},
      bars([{ counts: activity, colour: "var(--accent)" }]),
      h("small", {}, `${plural(mission.seq, "event")} · ${ago(mission.updated_at)}`),
    ),
    h(
      "span.cell",
      {},
      h("span.stability", {}, decimal(measure.stability), meter(measure.stability, "var(--good)")),
      h("small", {}, plural(measure.pattern_count, "pattern")),
    ),
    h("span", {}, lagBadge(lag)),
  );
}
