// Events in words.

import { h } from "./dom.js";
import { clock, count, decimal, plural, rounded } from "./format.js";
import { agentName, name } from "./parts.js";
import { linkTo, place } from "./place.js";

// In the order of the server's counts.
export const FAMILIES = [
  ["patterns", "start inject retract erase"],
  ["queries", "query read"],
  ["traces", "deposit revoke_antibody"],
  ["claims", "acquire renew release finish"],
  ["other", "tick add_graph remove_graph freeze_baseline complete"],
].map(([id, kinds]) => ({ id, kinds: kinds.split(" "), colour: `var(--${id})` }));

const quoted = (text) => (text === undefined ? h("em", {}, "erased text") : h("bdi", {}, text));
const remark = (text) => text && [" · ", h("bdi", {}, text)];

const SENTENCES = {
  start: (data) => ["set the goal", quoted(data.text)],
  inject: (data) => [
    data.supersedes.length ? "corrected" : "shared",
    data.text || data.erased
      ? [data.key && [name(data.key), " "], quoted(data.text)]
      : ["pattern ", name(data.pattern), " again"],
  ],
  query: (data) => ["asked", quoted(data.text)],
  read: (data) => ["read", [name(data.pattern), ` from character ${data.start} to ${data.end}`]],
  retract: (data) => ["retracted", name(data.pattern)],
  erase: (data) => ["erased", data.pattern ? name(data.pattern) : `event ${data.target}`],
  deposit: (data) => [
    data.trace_type === "resolution" ? "resolved" : "marked",
    [
      name(data.node_id),
      ` ${data.trace_type} ${decimal(data.intensity)}`,
      data.deadline !== null && `, due at ${rounded(data.deadline)}`,
      remark(data.proposition ?? data.pattern_signature),
    ],
  ],
  revoke_antibody: () => ["revoked", "an antibody"],
  acquire: (data) => ["claimed", name(data.resource)],
  renew: (data) => ["renewed", name(data.resource)],
  release: (data) => ["released", name(data.resource)],
  finish: (data) => ["finished", [name(data.resource), remark(data.evidence)]],
  tick: (data) => ["ticked", `${rounded(data.units)} ${data.units === 1 ? "unit" : "units"}`],
  add_graph: (data) => ["added", `${plural(data.nodes, "node")}, ${plural(data.edges, "edge")}`],
  remove_graph: (data) => [
    "removed",
    `${plural(data.nodes.length, "node")}, ${plural(data.edges.length, "edge")}`,
  ],
  freeze_baseline: () => ["froze", "the baseline"],
  complete: (data) => ["completed", data.purge ? "and erased all text" : "and closed the log"],
};

// A query leads to its explanation, and any other event to its moment.
export function eventRow({ seq, at, kind, agent_id: agent, data }) {
  const [verb, object] = SENTENCES[kind](data);
  const isQuery = kind === "query";
  const family = FAMILIES.find(({ kinds }) => kinds.includes(kind));
  return h(
    "a.event",
    {
      href: linkTo(isQuery ? { explain: seq } : { seq }),
      title: isQuery ? "See what the agent saw, and why" : "Go to this moment",
      style: `--family: ${family.colour}`,
      "data-key": seq,
      "data-kind": kind,
      "aria-current": seq === place.explain && "true",
    },
    h("span.seq", {}, count(seq)),
    h("time", {}, clock(at)),
    agentName(seq === 1 ? null : agent),
    h("span.verb", {}, data.refused ? "was refused" : verb),
    h("span.object", {}, data.refused && `${kind} `, object),
    h("span.why", {}, isQuery && `${plural(data.hits.length, "hit")} →`),
  );
}
