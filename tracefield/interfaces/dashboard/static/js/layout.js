// Where nodes go. Edges pull, nodes push, and nothing is random, so a graph always looks the same.

const EDGE_LENGTH = 60;
const PUSH = 170;
const ROOM = 42;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

// `known` maps ids to earlier positions. If most nodes have one, those stay put and only the
// newcomers are placed, so that the picture holds still while the mission moves.
export function layOut(ids, edges, known, aspect) {
  const isGrowth = 2 * ids.filter((id) => known.has(id)).length > ids.length;
  const points = ids.map((id, at) => {
    const earlier = isGrowth ? known.get(id) : null;
    const [x, y] = earlier ? [earlier.x, earlier.y] : onSpiral(at, 12);
    return { x, y, dx: 0, dy: 0, degree: 0, isFixed: Boolean(earlier) };
  });
  const pairs = [];
  for (let at = 0; at < edges.length; at += 2) {
    pairs.push([points[edges[at]], points[edges[at + 1]]]);
    for (const end of pairs.at(-1)) end.degree += 1;
  }
  const free = points.filter((point) => !point.isFixed);
  const moving = pairs.filter(([a, b]) => !a.isFixed || !b.isFixed);
  const rounds = isGrowth ? 50 : ids.length > 150 ? 110 : 260;
  for (let round = 0; round < rounds && free.length; round++) {
    const heat = 0.01 ** (round / rounds);
    pull(moving, heat);
    for (const point of free) push(point, points, heat);
    for (const point of free) {
      // Loose nodes are drawn in harder, or they would set the scale of the whole picture.
      const gravity = heat * (point.degree > 1 ? 0.08 : 0.14);
      point.x += point.dx = 0.6 * (point.dx - (point.x * gravity) / aspect);
      point.y += point.dy = 0.6 * (point.dy - point.y * gravity * aspect);
    }
  }
  return points.map(({ x, y }) => ({ x, y }));
}

function onSpiral(position, spacing) {
  const radius = spacing * Math.sqrt(position + 0.5);
  return [radius * Math.cos(position * GOLDEN_ANGLE), radius * Math.sin(position * GOLDEN_ANGLE)];
}

function pull(pairs, heat) {
  for (const [a, b] of pairs) {
    const [x, y] = [b.x - a.x, b.y - a.y];
    const length = Math.sqrt(x * x + y * y) || 1;
    // A hub's many edges each pull weakly, and move it less than they move its neighbours.
    const force = (heat * (length - EDGE_LENGTH)) / length / Math.min(a.degree, b.degree);
    const share = a.degree / (a.degree + b.degree);
    a.dx += x * force * (1 - share);
    a.dy += y * force * (1 - share);
    b.dx -= x * force * share;
    b.dy -= y * force * share;
  }
}

function push(point, points, heat) {
  for (const other of points) {
    if (other === point) continue;
    const x = point.x - other.x || 0.01;
    const y = point.y - other.y;
    const squared = Math.max(x * x + y * y, 25);
    let force = (heat * PUSH) / squared;
    if (squared < ROOM * ROOM) force += 0.4 * (ROOM / Math.sqrt(squared) - 1);
    point.dx += x * force;
    point.dy += y * force;
  }
}
