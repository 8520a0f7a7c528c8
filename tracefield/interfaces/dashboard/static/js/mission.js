// One mission: the header, the view in use, and the controls that move it through time.

import { coalesced, get } from "./api.js";
import { auditButtons } from "./audit.js";
import { fill, h } from "./dom.js";
import { explanationPanel } from "./explanation.js";
import { fieldView } from "./field.js";
import { plural, sentence } from "./format.js";
import { mediumView } from "./medium.js";
import { isFile, statusBadge } from "./missions.js";
import { badge, brand, colourAgents, empty, themeButton } from "./parts.js";
import { VIEWS, linkTo, move, place } from "./place.js";
import { follow } from "./stream.js";
import { timelineView } from "./timeline.js";
import { transport } from "./transport.js";

const CREATORS = { medium: mediumView, field: fieldView, timeline: timelineView };
// Leases run out and projectors stop without any event, so a live view is also read this often.
const IDLE_REFRESH_MILLISECONDS = 5000;

export function missionScreen(signal) {
  const id = place.mission;
  document.title = `${id} · tracefield`;
  // What the views share. A view is {element, load, show}: `load` fetches what `show` needs
  // besides a moment's frame. It may also have a `preview` of the frame alone.
  const mission = {
    id,
    info: null,
    last: 0,
    history: null,
    // Counts the times that answers about the past went out of date.
    revision: 0,
    signal,
    get: (path, query) => get(`missions/${id}/${path}`, query),
    report,
  };
  const views = {};
  const title = h("div.title", {}, h("h1", {}, id));
  const tabs = h("nav.tabs", { "aria-label": "Views" });
  const source = h("span.source");
  const notice = h("div.notice", { role: "alert" });
  const stage = h("main.stage");
  const explanation = explanationPanel(mission);
  const controls = transport(mission, () => refresh());
  let isDisconnected = false;
  // Once the stream is refused for good, as when the mission is deleted, the notice must stay.
  let isOver = false;
  let shown = null;

  function report(problem) {
    isDisconnected = problem.isOutage;
    if (!mission.info && !problem.isOutage) {
      stage.replaceChildren(
        empty(
          "This mission cannot be shown",
          problem.message,
          h("br"),
          h("a", { href: "#/" }, "See all missions"),
        ),
      );
      return;
    }
    fill(
      notice,
      isDisconnected && h("strong", {}, "Disconnected. "),
      sentence(problem.message),
      isDisconnected && " What you see may be out of date. Trying again…",
    );
    if (isDisconnected) fill(source, badge("bad", "Disconnected"));
    stage.dataset.stale = "";
    controls.pause();
  }

  // The past does not change, but erased text must leave it, and an outage may have kept it away.
  function revise() {
    mission.revision += 1;
    explanation.load();
  }

  const refreshHistory = coalesced(
    async () => {
      const [history, info] = await Promise.all([
        mission.get("views/history"),
        get(`missions/${id}`),
      ]);
      const hasNewAgents = history.agents.length !== mission.history?.agents.length;
      Object.assign(mission, { history, info });
      colourAgents(history.agents);
      showTitle();
      controls.update();
      if (hasNewAgents) explanation.redraw();
      if (shown && (hasNewAgents || place.view !== "medium")) shown();
    },
    report,
    400,
  );

  const refresh = coalesced(
    async () => {
      if (!mission.info) await open();
      if (signal.aborted || isOver) return;
      if (place.seq > mission.last) move({ seq: mission.last });
      const view = (views[place.view] ??= CREATORS[place.view](mission));
      if (stage.firstChild !== view.element) stage.replaceChildren(view.element);
      const { seq, node } = place;
      const framing = mission.get("views/frame", { as_of: seq, node_id: node });
      // The rest must wait until the server has read the whole log once.
      const previewing = !mission.history && framing.then(view.preview);
      const [frame, loaded] = await Promise.all([framing, view.load(seq), previewing]);
      if (isOver) return;
      mission.last = Math.max(mission.last, frame.seq);
      if (isDisconnected) revise();
      shown = () => view.show(frame, loaded);
      shown();
      stage.dataset.seq = frame.seq;
      delete stage.dataset.stale;
      isDisconnected = false;
      fill(notice);
      fill(source, sourceOf(frame, seq));
      controls.update(frame);
      if (mission.history?.seq !== mission.last) refreshHistory();
    },
    report,
    30,
  );

  async function open() {
    mission.info = await get(`missions/${id}`);
    mission.last = mission.info.seq;
    showTitle();
    controls.update();
    if (isFile(id)) return;
    function onEvent(seq, erases) {
      mission.last = Math.max(mission.last, seq);
      if (erases) revise();
      if (erases || place.seq === null) refresh();
      else refreshHistory();
    }
    const onOpen = () => isDisconnected && refresh();
    function onEnd(problem) {
      isOver = true;
      report(problem);
      fill(source, badge("bad", "Ended"));
    }
    follow(id, mission.last, { onOpen, onEvent, onOutage: report, onEnd }, signal);
  }

  function showTitle() {
    const goal = mission.info.goal?.slice(0, 600) ?? "Its goal has been erased.";
    fill(
      title,
      h("h1", {}, id.replace(/^~/, "")),
      statusBadge(mission.info),
      h("bdi.goal", { title: goal }, goal),
    );
  }

  function sourceOf(frame, seq) {
    if (seq !== null || isFile(id)) return badge("info", "Replay", "Folded from the log.");
    if (frame.source === "projection") return badge("good", "Live", "Read from the projection.");
    const why = frame.lag
      ? `The projection is ${plural(frame.lag, "event")} behind, so this is`
      : "This is";
    return [
      h(
        "span.soft",
        { title: "`tracefield worker` keeps projections current." },
        `${why} read from the log`,
      ),
      badge("good", "Live"),
    ];
  }

  function update() {
    const tab = (view) =>
      h(
        "a",
        { href: linkTo({ view }), "aria-current": view === place.view && "page" },
        view[0].toUpperCase() + view.slice(1),
      );
    fill(tabs, VIEWS.map(tab));
    controls.update();
    explanation.update();
    refresh();
  }

  const timer = setInterval(() => {
    if (!document.hidden && (isDisconnected || (mission.info && place.seq === null))) refresh();
  }, IDLE_REFRESH_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(timer));
  const element = h(
    "div.screen",
    {},
    h("button.skip", { type: "button", onclick: controls.focus }, "Skip to the time slider (t)"),
    h("header.top", {}, brand(), title, auditButtons(mission), themeButton()),
    h("div.subhead", {}, tabs, source),
    notice,
    h("div.middle", {}, stage, explanation.element),
    controls.element,
  );
  return { element, update };
}
