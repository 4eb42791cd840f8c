// The History screen. A coder gets only their own decisions.

import { button, byId, fill, isComposing, make, offer, plural, titles } from "./dom.js";
import { quietly, shown } from "./notices.js";
import { correct } from "./review.js";
import { get, latestGet, session } from "./server.js";

const PAGE = 50, PAUSE = 150;  // rows; milliseconds after a key
const KINDS = { example: "came in", decision: "by", ruling: "ruled by", undo: "undone by" };
const search = latestGet(), named = (all, names) => [["", all], ...names.map((name) => [name, name])];

let typing;

export async function enter() {
  const isLead = session.person.role === "lead";
  byId("history-by-field").hidden = !isLead;
  if (isLead) quietly(async () => offer(byId("history-by"), named("Anyone", (await get("coders")).map(({ name }) => name))))();
  offer(byId("history-batch"), named("All", (await get("project")).about.batches));
  await list();
}

async function list(skip = 0) {
  const query = byId("query").value, filters = { batch: byId("history-batch").value || null, by: byId("history-by").value || null };
  const entries = await search("history", { query, ...filters, n: PAGE + 1, skip });
  if (!entries) return;
  if (!skip) fill("entries");
  byId("entries").append(...entries.slice(0, PAGE).map(entry));
  const listed = byId("entries").childElementCount, hasMore = entries.length > PAGE;
  byId("hits").textContent = listed ? `${hasMore ? "The first " : ""}${plural(listed, "row")}` : "Nothing was found.";
  byId("older").hidden = !hasMore;
}

function entry({ id, batch, text, labels, origin, trail }) {
  return make("li",
    make("div.strip", make("bdi", text.slice(0, 400)),
      id && Object.assign(button("small", () => correct({ id, batch }), "Correct"), { ariaLabel: `Correct ${id}` })),
    titles(labels), make("small.origin", origin, id ? ` Row ${id} of ${batch}.` : ` It was in ${batch}.`),
    trail.length > 0 && make("ol.trail.quiet", trail.map(step)));
}

function step({ kind, labels, who, made_at: madeAt, note, shown: offered, model, taxonomy }) {
  const when = new Date(madeAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const facts = [
    `${labels.map((label) => label.id).join(", ")} ${KINDS[kind] ?? kind} ${who}`, when, note && `“${note}”`,
    offered.length > 0 && `offered ${offered.join(", ")}`, model && `model ${model}`, `taxonomy ${taxonomy}`,
  ];
  return make("li", facts.filter(Boolean).join(" · "));
}

byId("query").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(shown(() => list()), PAUSE);
};
byId("query").onkeydown = (event) => {
  if (isComposing(event)) return;
  if (event.key === "Enter") {
    event.preventDefault();  // or the same key would press the button too
    byId("entries").querySelector("button")?.focus();
  } else if (event.key === "Escape") event.target.blur();
};
byId("history-batch").onchange = byId("history-by").onchange = shown(() => list());
byId("older").onclick = shown(() => list(byId("entries").childElementCount));

export const controls = () => ({ keys: { "/": () => byId("query").select() } });
