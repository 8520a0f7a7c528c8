// A hit, with the parts of its score.

import { meter } from "./charts.js";
import { h } from "./dom.js";
import { decimal, percent } from "./format.js";
import { agentName } from "./parts.js";

const part = (kind, label, value) =>
  h("span.part", { style: `--colour: var(--${kind})` }, `${label} `, h("b", {}, decimal(value)));

export const formula = () => h("p.formula", {}, "score = (meaning + words)² × weight");

// `lexicalWeight` is the share of similarity that comes from shared words.
export function hitCard(hit, rank, lexicalWeight, ...remarks) {
  const words = lexicalWeight * hit.lexical;
  const meaning = Math.max(0, hit.similarity - words);
  const segment = (kind, value) =>
    h("i", { style: `width: ${percent(value)}; background: var(--${kind})` });
  return h(
    "article.hit",
    { "data-key": hit.id },
    h("span.rank", {}, rank),
    h(
      "div",
      {},
      h("p.text", { dir: "auto" }, hit.passage ?? h("em", {}, "This text has been erased.")),
      h("div.byline", {}, agentName(hit.agent_id), remarks),
      h(
        "div.parts",
        {},
        h("span.meter", {}, segment("meaning", meaning), segment("words", words)),
        meter(hit.weight, "var(--weight)"),
        h("span", {}, part("meaning", "meaning", meaning), part("words", "words", words)),
        h("span", {}, part("weight", "weight", hit.weight)),
        "decay" in hit &&
          h(
            "span.factors",
            {},
            `weight = strength ${decimal(hit.strength)} × decay ${decimal(hit.decay)} × use ${decimal(hit.access)}`,
          ),
      ),
    ),
    h("strong.score", { title: "Score" }, decimal(hit.score)),
  );
}
