// The History screen.

import { button, byId, fill, make, shown, titles } from "./dom.js";
import { correct } from "./review.js";
import { latestGet } from "./server.js";

const SOURCES = { person: "by a person", match: "by a match", rule: "by a rule", model: "by the model" };
const KINDS = { example: "came in", decision: "by", ruling: "settled by", undo: "undone by" };
const search = latestGet();

export async function enter() {
  const query = byId("query").value, entries = await search("history", { query });
  if (!entries) return;
  const found = query.trim() ? "The newest rows that fit" : "The rows decided last";
  byId("hits").textContent = entries.length ? `${found}: ${entries.length}` : "Nothing was found.";
  fill("entries", entries.map((entry) => make("li",
    make("div.strip", make("bdi", entry.text.slice(0, 400)),
      Object.assign(button("small", () => correct(entry.id), "Correct"), { ariaLabel: `Correct ${entry.id}` })),
    titles(entry.labels), make("small", ` ${SOURCES[entry.source] ?? "open"} · id ${entry.id} · batch ${entry.batch}`),
    entry.trail.length > 0 && make("ol.trail.quiet", entry.trail.map(step)))));
}

function step({ kind, labels, who, made_at, note, shown: offered, model, taxonomy }) {
  const when = new Date(made_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const facts = [
    `${labels.map((label) => label.id).join(", ")} ${KINDS[kind]} ${who}`, when, note && `“${note}”`,
    offered.length > 0 && `offered ${offered.join(", ")}`, model && `model ${model}`, `taxonomy ${taxonomy}`,
  ];
  return make("li", facts.filter(Boolean).join(" · "));
}

byId("query").oninput = shown(enter);
byId("query").onkeydown = (event) => {
  if (event.key === "Enter") {
    event.preventDefault();  // or the same key would press the button too
    byId("entries").querySelector("button")?.focus();
  } else if (event.key === "Escape") event.target.blur();
};

export const keys = () => ({ "/": () => byId("query").select() });
