import { h, svg } from "./dom.js";

const PATHS = {
  play: "M5 3.2v9.6l8-4.8z",
  pause: "M5 3.5v9M11 3.5v9",
  back: "M10 4 6 8l4 4",
  forward: "m6 4 4 4-4 4",
  close: "m4 4 8 8M12 4l-8 8",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  search: "M7 11.5a4.5 4.5 0 1 0 0-9 4.5 4.5 0 0 0 0 9zM10.5 10.5l3 3",
  verify: "M8 1.8 3 3.6v4c0 3 2 5.3 5 6.6 3-1.3 5-3.6 5-6.6v-4zM5.8 8l1.6 1.6 2.9-3.2",
  export: "M8 2.5v7.5M5 7.2l3 3 3-3M3 13.2h10",
  open: "M8 10.5V3M5 5.8l3-3 3 3M3 13.2h10",
  theme: "M8 13.5a5.5 5.5 0 1 0 0-11 5.5 5.5 0 0 0 0 11zM8 2.5v11M8 5.5l2-2M8 9l4-4M8 12.5l5-5",
};

export const icon = (name) =>
  svg(
    "svg.icon",
    { viewBox: "0 0 16 16", "aria-hidden": "true", "data-icon": name },
    svg("path", { d: PATHS[name] }),
  );

export const iconButton = (name, label, onclick) =>
  h("button.square", { type: "button", title: label, "aria-label": label, onclick }, icon(name));
