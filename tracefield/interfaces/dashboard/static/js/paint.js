// One picture of the graph. A dot is {node, degree, x, y, heat}, with x and y in pixels and heat from 0 to 1.

import { agentColour } from "./parts.js";

const TURN = 2 * Math.PI;
// Glows are soft, so they are painted this many times smaller and stretched.
const GLOW_SHRINK = 5;
const HEAT_STOPS = 5;
const LABEL_CHARACTERS = 30;
const PIXELS_PER_LABEL = 17_000;
// So many of the most important labels may cover a dot, when they have no free side.
const ALWAYS_LABELLED = 8;

export function readPalette() {
  const style = getComputedStyle(document.documentElement);
  const values = {};
  const value = (name) => (values[name] ??= style.getPropertyValue(name).trim());
  const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const stops = Array.from({ length: HEAT_STOPS }, (_, at) => channels(value(`--heat-${at}`)));
  return {
    value,
    agent: (id) => value(agentColour(id).slice(4, -1)),
    heat(share, alpha = 1) {
      const position = Math.min(share, 0.9999) * (HEAT_STOPS - 1);
      const [from, to] = stops.slice(Math.floor(position));
      const mixed = from.map((channel, at) => channel + (to[at] - channel) * (position % 1));
      return `rgb(${mixed.join(" ")} / ${alpha})`;
    },
  };
}

export const radiusOf = ({ degree, heat }, size) =>
  size * (4 + Math.min(2.6, 0.45 * Math.sqrt(degree)) + 6 * heat);

export function paint(context, palette, { dots, edges, size, chosen, hovered, box }) {
  const focus = hovered ?? chosen;
  glow(context, palette, dots, size, box);
  const near = strokeEdges(context, palette, dots, edges, focus);
  const byHeat = dots.toSorted((a, b) => a.heat - b.heat);
  for (const dot of byHeat) mark(context, palette, dot, radiusOf(dot, size), dot === chosen);
  const importance = (dot) =>
    8 * (dot === hovered) +
    4 * (dot === chosen) +
    2 * Boolean(dot.node.holder || dot.node.urgent) +
    near.has(dot) +
    dot.heat +
    Math.min(0.2, dot.degree / 200);
  const ranked = dots.toSorted((a, b) => importance(b) - importance(a));
  label(context, palette, ranked, size, box, (dot) => importance(dot) > 0.75);
}

function circle(context, { x, y }, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, TURN);
}

function outline(context, colour, width) {
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.stroke();
}

function glow(context, palette, dots, size, box) {
  const [width, height] = [box.width, box.height].map((side) => Math.ceil(side / GLOW_SHRINK));
  const small = new OffscreenCanvas(width, height).getContext("2d");
  small.scale(1 / GLOW_SHRINK, 1 / GLOW_SHRINK);
  for (const dot of dots) if (dot.heat > 0.12) glowAround(small, palette, dot, size);
  context.drawImage(small.canvas, 0, 0, width * GLOW_SHRINK, height * GLOW_SHRINK);
}

function glowAround(context, palette, dot, size) {
  const reach = size * (14 + 52 * dot.heat);
  const fade = context.createRadialGradient(dot.x, dot.y, 0, dot.x, dot.y, reach);
  for (const [offset, strength] of [
    [0, 0.5],
    [0.35, 0.24],
    [0.7, 0.06],
    [1, 0],
  ]) {
    fade.addColorStop(offset, palette.heat(0.3 + 0.35 * dot.heat, strength * dot.heat));
  }
  context.fillStyle = fade;
  circle(context, dot, reach);
  context.fill();
}

// Returns the neighbours of `focus`, whose edges stand out.
function strokeEdges(context, palette, dots, edges, focus) {
  const near = new Set();
  const segment = (a, b) => {
    context.beginPath();
    context.moveTo(a.x, a.y);
    context.lineTo(b.x, b.y);
    context.stroke();
  };
  context.strokeStyle = palette.value("--faint");
  context.lineWidth = 1;
  context.globalAlpha = Math.min(0.32, 5.5 / Math.sqrt(edges.length));
  for (let at = 0; at < edges.length; at += 2) {
    const [a, b] = [dots[edges[at]], dots[edges[at + 1]]];
    if (a === focus || b === focus) near.add(a === focus ? b : a);
    else segment(a, b);
  }
  context.strokeStyle = palette.value("--ink");
  context.globalAlpha = Math.min(0.6, 2.2 / Math.sqrt(near.size));
  for (const dot of near) segment(focus, dot);
  context.globalAlpha = 1;
  return near;
}

// Each status has its own shape as well as its own colour.
function mark(context, palette, dot, radius, isChosen) {
  const { x, y, node } = dot;
  const isFinished = node.status === "finished";
  circle(context, dot, radius);
  context.fillStyle = isFinished ? palette.value("--finished") : palette.heat(dot.heat);
  context.fill();
  if (node.status === "resolved") outline(context, palette.value("--good"), 2);
  else outline(context, palette.value("--surface"), 1);
  if (isFinished && radius > 3.5) {
    context.beginPath();
    context.moveTo(x - 0.45 * radius, y);
    context.lineTo(x - 0.1 * radius, y + 0.35 * radius);
    context.lineTo(x + 0.45 * radius, y - 0.3 * radius);
    outline(context, palette.value("--surface"), 1.4);
  }
  if (node.holder !== null) {
    circle(context, dot, radius + 3.5);
    outline(context, palette.agent(node.holder), 2.5);
  }
  if (node.urgent) {
    const base = y - radius - (node.holder === null ? 3 : 7);
    context.beginPath();
    for (const [right, up] of [
      [-6, 0],
      [6, 0],
      [0, 10],
    ])
      context.lineTo(x + right, base - up);
    context.closePath();
    outline(context, palette.value("--surface"), 3);
    context.fillStyle = palette.value("--bad");
    context.fill();
  }
  if (isChosen) {
    circle(context, dot, radius + 8);
    outline(context, palette.value("--ink"), 1.5);
  }
}

// In order of importance, each on the first side where it covers no other label or dot.
function label(context, palette, ranked, size, box, isStrong) {
  const isInside = ({ x, y }) => x > 0 && y > 0 && x < box.width && y < box.height;
  const visible = ranked.filter(isInside);
  const taken = visible.map((dot) => {
    const radius = radiusOf(dot, size) + (dot.node.urgent ? 8 : 0);
    return { x: dot.x - radius, y: dot.y - radius, width: 2 * radius, height: 2 * radius, dot };
  });
  context.textBaseline = "top";
  context.lineJoin = "round";
  const room = (box.width * box.height) / PIXELS_PER_LABEL;
  for (const [rank, dot] of visible.slice(0, room).entries()) {
    const strong = isStrong(dot);
    const { id, holder } = dot.node;
    const text = id.length > LABEL_CHARACTERS ? `…${id.slice(1 - LABEL_CHARACTERS)}` : id;
    const by = holder?.slice(0, LABEL_CHARACTERS) ?? "";
    context.font = `${strong ? 550 : 400} 11px ${palette.value("--sans")}`;
    const width = Math.max(context.measureText(text).width, context.measureText(by).width);
    const [height, gap] = [by ? 26 : 13, radiusOf(dot, size) + (rank && holder === null ? 4 : 11)];
    const sides = [
      [gap, -height / 2],
      [-gap - width, -height / 2],
      [-width / 2, gap],
      [-width / 2, -gap - height],
    ];
    const spots = sides.map(([right, down]) => ({
      x: dot.x + right,
      y: dot.y + down,
      width,
      height,
    }));
    const isFree = (spot, mayCoverDots) =>
      isInside(spot) &&
      isInside({ x: spot.x + width, y: spot.y + height }) &&
      !taken.some((other) => overlap(spot, other) && !(mayCoverDots && other.dot));
    const mustShow = rank < ALWAYS_LABELLED || holder !== null;
    const spot =
      spots.find((one) => isFree(one, false)) ??
      (mustShow && spots.find((one) => isFree(one, true)));
    if (!spot) continue;
    taken.push(spot);
    write(context, palette, text, spot.x, spot.y + 1, palette.value(strong ? "--ink" : "--soft"));
    // The holder's name lies on the side of the label that is nearest to its node.
    const slack = width - context.measureText(by).width;
    const indent = Math.min(slack, Math.max(0, dot.x - spot.x - (width - slack) / 2));
    if (by) write(context, palette, by, spot.x + indent, spot.y + 14, palette.agent(holder));
  }
}

const overlap = (a, b) =>
  a.x < b.x + b.width + 2 &&
  b.x < a.x + a.width + 2 &&
  a.y < b.y + b.height &&
  b.y < a.y + a.height;

function write(context, palette, text, x, y, colour) {
  context.strokeStyle = palette.value("--halo");
  context.lineWidth = 3;
  context.strokeText(text, x, y);
  context.fillStyle = colour;
  context.fillText(text, x, y);
}
