// Charts as SVG that stretches to its box.

import { h, svg } from "./dom.js";
import { count, decimal, percent } from "./format.js";

const frame = (kind, width, ...content) =>
  svg(
    `svg.${kind}`,
    { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    content,
  );

// `series` are stacked, and each is {counts, colour}.
export function bars(series, most) {
  const floors = series[0].counts.map(() => 0);
  const totals = floors.map((_, bin) => series.reduce((sum, one) => sum + one.counts[bin], 0));
  const unit = 100 / Math.max(1, most ?? Math.max(...totals));
  // A young mission's few bars stay slim.
  const width = Math.min(0.72, floors.length / 60);
  const paths = series.map(({ counts, colour }) => {
    const outline = counts.map((value, bin) => {
      if (!value) return "";
      const height = Math.max(value * unit, 4);
      floors[bin] += height;
      return `M${bin + 1 - width} ${100 - floors[bin]}h${width}v${height}h-${width}z`;
    });
    return svg("path", { d: outline.join(""), style: `fill: ${colour}` });
  });
  return frame("bars", floors.length, paths);
}

// `points` are [seq, value]. What follows the moment `now` is drawn faintly.
export function trend(points, now, top, label) {
  const last = points.at(-1)[0];
  const x = (seq) => (last > 1 ? (100 * (seq - 1)) / (last - 1) : 100);
  const line = (some) =>
    some
      .map(([seq, value], at) => `${at ? "L" : "M"}${x(seq)} ${100 - (100 * value) / top}`)
      .join("");
  const past = points.filter(([seq]) => seq <= now);
  const [seq, value] = past.at(-1);
  return h(
    "div.trend",
    { role: "img", "aria-label": `${label}: ${decimal(value)} at event ${seq}` },
    h("span.axis", {}, h("span", {}, decimal(top)), h("span", {}, "0")),
    h(
      "div.plot",
      {},
      frame(
        "lines",
        100,
        svg("path.area", { d: `${line(past)}V100H${x(past[0][0])}z` }),
        svg("path.future", { d: line(points) }),
        svg("path.past", { d: line(past) }),
      ),
      h("i", { style: `left: ${x(seq)}%; bottom: ${percent(value / top)}` }),
    ),
    h("span.span", {}, h("span", {}, "event 1"), h("span", {}, count(last))),
  );
}

export const meter = (share, colour = "var(--accent)") =>
  h("span.meter", {}, h("i", { style: `width: ${percent(share)}; background: ${colour}` }));

// The least round number that holds `value`, so that a scale seldom jumps.
export function roundUp(value) {
  const decade = 10 ** Math.floor(Math.log10(value));
  return decade * [1, 1.5, 2, 3, 5, 7, 10].find((factor) => decade * factor >= value);
}
