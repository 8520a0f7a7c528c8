// The slider and its buttons. They only set the moment; every view follows that.

import { sleep } from "./api.js";
import { bars } from "./charts.js";
import { fill, h } from "./dom.js";
import { count, percent, rounded } from "./format.js";
import { icon, iconButton } from "./icons.js";
import { isFile } from "./missions.js";
import { FAMILIES } from "./events.js";
import { move, place } from "./place.js";

// Played from the start, a mission of any length takes about half a minute.
const PLAY_STEPS = 300;
const STEP_MILLISECONDS = 100;

// `settled` resolves once the views show the current moment.
export function transport(mission, settled) {
  const now = () => place.seq ?? mission.last;
  const seek = (seq) => move({ seq: seq >= mission.last ? null : Math.max(1, seq) });
  const pause = () => (playing = null);
  const byHand = (seq) => {
    pause();
    seek(seq);
  };
  let playing = null;
  let drawn = null;
  let time = null;

  async function togglePlay() {
    const run = (playing = playing ? null : {});
    if (run && place.seq === null) seek(1);
    update();
    while (run && playing === run && place.seq !== null && !mission.signal.aborted) {
      await Promise.all([settled(), sleep(STEP_MILLISECONDS)]);
      if (playing === run) seek(now() + Math.ceil(mission.last / PLAY_STEPS));
    }
    if (playing === run) playing = null;
    update();
  }

  const play = h("button.play", { type: "button", onclick: togglePlay });
  const slider = h("input", {
    type: "range",
    min: 1,
    "aria-label": "Moment",
    oninput: () => byHand(slider.valueAsNumber),
  });
  const activity = h("div.activity");
  const track = h("div.track", {}, activity, slider);
  const readout = h("div.readout");
  const toEnd = h(
    "button",
    { type: "button", onclick: () => byHand(Infinity) },
    isFile(mission.id) ? "Go to the end" : "Go live",
  );

  function update(frame) {
    time = frame?.time ?? time;
    const last = Math.max(1, mission.last);
    slider.max = last;
    slider.value = now();
    slider.setAttribute("aria-valuetext", `event ${now()} of ${last}`);
    track.style.setProperty("--now", percent(last > 1 ? (now() - 1) / (last - 1) : 1));
    play.setAttribute("aria-label", playing ? "Pause" : "Play");
    fill(play, icon(playing ? "pause" : "play"));
    toEnd.setAttribute("aria-disabled", place.seq === null);
    fill(
      readout,
      mission.last > 0 &&
        h("span", {}, h("strong", {}, `Event ${count(now())}`), ` of ${count(last)}`),
      h("small", {}, time !== null && `mission time ${rounded(time)}`),
    );
    if (mission.history && drawn !== mission.history) {
      drawn = mission.history;
      // Without ticks and the like, which would make an idle mission look busy.
      const acts = FAMILIES.slice(0, -1);
      fill(activity, bars(acts.map(({ colour }, at) => ({ colour, counts: drawn.activity[at] }))));
    }
  }

  const element = h(
    "footer.transport",
    {},
    iconButton("back", "Previous event", () => byHand(now() - 1)),
    play,
    iconButton("forward", "Next event", () => byHand(now() + 1)),
    track,
    readout,
    toEnd,
  );
  return { element, update, pause, focus: () => slider.focus() };
}
