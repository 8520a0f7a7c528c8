// The graph on a canvas: its camera, its motion, and the pointer and keys that steer it.

import { h } from "./dom.js";
import { decimal } from "./format.js";
import { layOut } from "./layout.js";
import { paint, radiusOf, readPalette } from "./paint.js";

const MARGIN = { x: 70, y: 62 };
const FADE_MILLISECONDS = 160;
const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const prefersStillness = matchMedia("(prefers-reduced-motion: reduce)");

export function graphCanvas(onChoose, signal) {
  const canvas = h("canvas", { tabindex: 0, role: "img" });
  const context = canvas.getContext("2d");
  const camera = { x: 0, y: 0, zoom: 1 };
  const box = { width: 0, height: 0 };
  let homes = new Map();
  let fadeEnds = 0;
  let [dots, edges, chosenId, hovered] = [[], [], null, null];
  let [isFitted, isScheduled, palette, press] = [true, false, readPalette(), null];
  const size = () => Math.min(1.5, Math.max(0.6, Math.sqrt(camera.zoom)));

  // `top` is the level that is drawn as the hottest.
  function show(drawing, top, chosen) {
    const ids = drawing.nodes.map((node) => node.id);
    const hasNewNodes = ids.some((id) => !homes.has(id));
    if (hasNewNodes) {
      const aspect = Math.sqrt(canvas.clientWidth / canvas.clientHeight || 1);
      // Only what is on screen keeps its place: another node may have taken an older one.
      const points = layOut(ids, drawing.edges, homes, Math.min(1.6, Math.max(0.7, aspect)));
      homes = new Map(ids.map((id, at) => [id, points[at]]));
    }
    const earlier = new Map(dots.map((dot) => [dot.node.id, dot]));
    const degrees = ids.map(() => 0);
    for (const end of drawing.edges) degrees[end] += 1;
    dots = drawing.nodes.map((node, at) => {
      const target = Math.sqrt(node.level / top);
      const dot = earlier.get(node.id) ?? { heat: target };
      return Object.assign(dot, {
        node,
        target,
        from: dot.heat,
        degree: degrees[at],
        home: homes.get(node.id),
      });
    });
    const fades =
      !hasNewNodes &&
      !prefersStillness.matches &&
      dots.some((dot) => Math.abs(dot.target - dot.from) > 0.02);
    fadeEnds = fades ? performance.now() + FADE_MILLISECONDS : 0;
    if (!dots.includes(hovered)) hovered = null;
    const newlyChosen = chosen !== chosenId && homes.get(chosen);
    if (newlyChosen && !isFitted) Object.assign(camera, newlyChosen);
    [edges, chosenId] = [drawing.edges, chosen];
    canvas.setAttribute(
      "aria-label",
      `A heat map of ${ids.length} nodes. Arrows pan, + and - zoom, 0 fits.`,
    );
    schedule();
  }

  function fit() {
    const extent = (axis) => {
      const values = dots.map((dot) => dot.home[axis]);
      const [low, high] = [Math.min(...values), Math.max(...values)];
      camera[axis] = (low + high) / 2;
      return high - low;
    };
    const room = (length, margin) => Math.max(length / 2, length - 2 * margin);
    camera.zoom = Math.min(
      2.5,
      room(box.width, MARGIN.x) / extent("x"),
      room(box.height, MARGIN.y) / extent("y"),
    );
  }

  function schedule() {
    if (!isScheduled) requestAnimationFrame(render);
    isScheduled = true;
  }

  function render() {
    isScheduled = false;
    [box.width, box.height] = [canvas.clientWidth, canvas.clientHeight];
    if (!box.width || !box.height) return;
    if (isFitted && dots.length) fit();
    const left = Math.max(0, fadeEnds - performance.now()) / FADE_MILLISECONDS;
    if (left) schedule();
    for (const dot of dots) {
      dot.heat = dot.target + (dot.from - dot.target) * left;
      dot.x = box.width / 2 + (dot.home.x - camera.x) * camera.zoom;
      dot.y = box.height / 2 + (dot.home.y - camera.y) * camera.zoom;
    }
    for (const side of ["width", "height"]) {
      const pixels = Math.round(box[side] * devicePixelRatio);
      if (canvas[side] !== pixels) canvas[side] = pixels;
    }
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    const chosen = dots.find((dot) => dot.node.id === chosenId);
    paint(context, palette, { dots, edges, size: size(), chosen, hovered, box });
  }

  function pan(right, down) {
    camera.x -= right / camera.zoom;
    camera.y -= down / camera.zoom;
    isFitted = false;
    schedule();
  }

  function zoom(factor, x = box.width / 2, y = box.height / 2) {
    const [right, down] = [x - box.width / 2, y - box.height / 2];
    pan(-right, -down);
    camera.zoom = Math.min(12, Math.max(0.1, camera.zoom * factor));
    pan(right, down);
  }

  function refit() {
    isFitted = true;
    schedule();
  }

  function dotAt({ offsetX, offsetY }) {
    const gap = (dot) => Math.hypot(dot.x - offsetX, dot.y - offsetY) - radiusOf(dot, size());
    return dots.filter((dot) => gap(dot) < 6).sort((a, b) => gap(a) - gap(b))[0] ?? null;
  }

  function hover(dot) {
    if (dot === hovered) return;
    hovered = dot;
    canvas.title = dot ? `${dot.node.id}\nlevel ${decimal(dot.node.level)}` : "";
    canvas.style.cursor = dot ? "pointer" : "";
    schedule();
  }

  const listeners = {
    pointerdown(event) {
      canvas.setPointerCapture(event.pointerId);
      press = { x: event.clientX, y: event.clientY, isDrag: false };
    },
    pointermove(event) {
      if (!press) return hover(dotAt(event));
      const [right, down] = [event.clientX - press.x, event.clientY - press.y];
      if (!press.isDrag && Math.hypot(right, down) < 4) return;
      press = { x: event.clientX, y: event.clientY, isDrag: true };
      pan(right, down);
    },
    pointerup(event) {
      if (press && !press.isDrag) onChoose(dotAt(event)?.node.id ?? null);
    },
    lostpointercapture: () => (press = null),
    pointerleave: () => hover(null),
    wheel(event) {
      event.preventDefault();
      zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
    },
    keydown(event) {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key in PAN_KEYS) pan(...PAN_KEYS[event.key].map((way) => 60 * way));
      else if ("+=-".includes(event.key)) zoom(event.key === "-" ? 1 / 1.3 : 1.3);
      else if (event.key === "0") refit();
      else return;
      event.preventDefault();
    },
  };
  for (const [name, listener] of Object.entries(listeners)) {
    canvas.addEventListener(name, listener, { passive: false });
  }
  new ResizeObserver(schedule).observe(canvas);
  function repaint() {
    palette = readPalette();
    schedule();
  }
  addEventListener("tracefield:theme", repaint, { signal });
  return { element: canvas, show, zoom, refit };
}
