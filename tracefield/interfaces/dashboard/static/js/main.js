import { hasToken, setToken, takeTokenFromLink } from "./api.js";
import { h } from "./dom.js";
import { missionScreen } from "./mission.js";
import { missionsScreen } from "./missions.js";
import { applyTheme, brand } from "./parts.js";
import { onMove, place } from "./place.js";

const SHORTCUTS = { "/": "input[type=search]", t: "input[type=range]" };

let current = null;

// A screen is {element, update}, and stops whatever it runs when its signal is aborted.
function show(key, create) {
  if (current?.key !== key) {
    current?.stop.abort();
    const stop = new AbortController();
    current = { key, stop, ...create(stop.signal) };
    document.body.replaceChildren(current.element);
  }
  current.update?.();
}

function route() {
  if (!hasToken()) show("token", tokenScreen);
  else if (place.mission) show(`mission ${place.mission}`, missionScreen);
  else show("missions", missionsScreen);
}

function tokenScreen() {
  const input = h("input", {
    type: "password",
    id: "token",
    autocomplete: "off",
    required: true,
  });
  function onsubmit(event) {
    event.preventDefault();
    setToken(input.value.trim().replace(/^.*[?]token=/, ""));
    route();
  }
  const form = h(
    "form.card.sign-in",
    { onsubmit },
    brand(),
    h("h1", {}, hasToken() ? "That token was not accepted" : "This server needs a token"),
    h(
      "p",
      {},
      "Open the link that ",
      h("code", {}, "tracefield serve"),
      " printed, or paste it here. A server draws a new token each time it starts.",
    ),
    h("label", { for: "token" }, "Token"),
    h("div", {}, input, h("button.primary", {}, "Open")),
  );
  return { element: h("main.centred", {}, form), update: () => input.focus() };
}

addEventListener("tracefield:unauthorized", () => show("token", tokenScreen));
// Opening a new link in another tab lets this one in too.
addEventListener("storage", () => {
  applyTheme();
  route();
});
addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=range]), select");
  if (isTyping || event.ctrlKey || event.metaKey || !(event.key in SHORTCUTS)) return;
  event.preventDefault();
  document.querySelector(SHORTCUTS[event.key])?.focus();
});
takeTokenFromLink();
applyTheme();
onMove(route);
