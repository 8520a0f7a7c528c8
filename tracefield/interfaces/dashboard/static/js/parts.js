// Small pieces that several views share.

import { h } from "./dom.js";
import { icon, iconButton } from "./icons.js";

const AGENT_COLOURS = 8;
let agentOrder = new Map();

// Within a mission, agents take the colours in the order in which they first acted.
export function colourAgents(agents) {
  agentOrder = new Map(agents.map((agent, position) => [agent, position]));
}

export function agentColour(agent) {
  const position = agentOrder.get(agent);
  return position === undefined ? "var(--faint)" : `var(--agent-${position % AGENT_COLOURS})`;
}

export const agentName = (agent) =>
  h(
    "span.agent",
    { style: `--colour: ${agentColour(agent)}`, title: agent },
    h("bdi", {}, agent ?? "mission"),
  );

export const name = (text) => h("bdi.name", { title: text }, text);

export const badge = (tone, text, title) => h("span.badge", { "data-tone": tone, title }, text);

export const empty = (title, ...advice) =>
  h("div.empty", {}, h("strong", {}, title), h("p", {}, advice));

export const loading = (rows = 4) =>
  h(
    "div.loading",
    { role: "status", "aria-label": "Loading" },
    Array.from({ length: rows }, () => h("i")),
  );

export const heading = (title, ...aside) =>
  h("header.heading", {}, h("h2", {}, title), h("span", {}, aside));

export const figure = (label, value, title) =>
  h("div.figure", { title }, h("span", {}, label), h("strong", {}, value));

export function searchBox(label, value, onText) {
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    maxlength: 1000,
    value,
    oninput: () => onText(input.value.trim() || null),
  });
  return { input, element: h("label.search", {}, icon("search"), input, h("kbd", {}, "/")) };
}

export const brand = () =>
  h("a.brand", { href: "#/" }, h("img", { src: "static/icon.svg", alt: "" }), "tracefield");

const THEME = "tracefield.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (prefersDark.matches ? "dark" : "light");

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? systemTheme();
  dispatchEvent(new Event("tracefield:theme"));
}
prefersDark.addEventListener("change", applyTheme);

export const themeButton = () =>
  iconButton("theme", "Switch between light and dark", () => {
    const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    if (other === systemTheme()) localStorage.removeItem(THEME);
    else localStorage.setItem(THEME, other);
    applyTheme();
  });

export function lagBadge(lag) {
  if (lag === null) return badge("plain", "none");
  return lag ? badge("warn", `${lag.toLocaleString("en")} behind`) : badge("good", "current");
}
