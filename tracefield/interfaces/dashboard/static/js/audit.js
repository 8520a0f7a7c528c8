// The Verify and Export buttons.

import { Problem, answered, request } from "./api.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { icon, iconButton } from "./icons.js";
import { empty, figure, loading } from "./parts.js";

export function auditButtons(mission) {
  const body = h("div.verdict", { "aria-live": "polite" });
  const title = h("h2");
  const dialog = h(
    "dialog.card",
    {},
    h(
      "header.heading",
      {},
      title,
      iconButton("close", "Close", () => dialog.close()),
    ),
    body,
  );

  async function inDialog(name, task) {
    fill(title, name);
    fill(body, loading(3));
    dialog.showModal();
    try {
      await task();
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      fill(body, empty("That did not work", problem.message));
    }
  }

  const verify = () =>
    inDialog("Verify", async () => fill(body, verdict(await mission.get("verify"))));
  const save = () =>
    inDialog("Export", async () => {
      const response = await request(`missions/${mission.id}/export`);
      const href = URL.createObjectURL(await answered(response.blob()));
      h("a", { href, download: `${mission.id.replace(/^~/, "")}.tracefield` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      dialog.close();
    });
  return [
    h("button", { type: "button", onclick: verify }, icon("verify"), "Verify"),
    h("button", { type: "button", onclick: save }, icon("export"), "Export"),
    dialog,
  ];
}

const verdict = (result) => [
  h(
    "h3",
    { "data-tone": result.ok ? "good" : "bad" },
    icon(result.ok ? "verify" : "close"),
    result.ok ? "The log is intact" : "The log is damaged",
  ),
  h(
    "div.figures",
    {},
    figure("Events", count(result.seq)),
    figure("Queries ranked again", count(result.queries_checked)),
    figure("Payloads checked", count(result.payloads_checked)),
  ),
  result.problems.map(({ first, last, message }) =>
    h(
      "p.failed",
      {},
      first === last ? `Event ${first}: ` : `Events ${first} to ${last}: `,
      message,
    ),
  ),
  h("p", {}, result.note),
  h("p", {}, h("small", {}, "Head of the hash chain"), h("code.head", {}, result.head)),
];
