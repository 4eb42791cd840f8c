// The History screen. A coder gets only their own decisions.

import { button, byId, categoryTitles, fill, isComposing, make, plural, setOptions } from "./dom.js";
import { backgroundTask, userAction } from "./notices.js";
import * as outbox from "./outbox.js";
import { correct } from "./review.js";
import { get, latestGet, session } from "./server.js";

const PAGE = 50; // rows
const SHOWN = 400; // characters of a text
const PAUSE_MS = 150; // milliseconds from a key to the search
const KINDS = { example: "came in", decision: "by", ruling: "ruled by", undo: "undone by" };
const search = latestGet();
const withAllOption = (all, names) => [["", all], ...names.map((name) => [name, name])];

let typing; // the timer of that pause

export async function enter() {
  const isLead = session.person.role === "lead";
  byId("history-by-field").hidden = !isLead;
  if (isLead)
    backgroundTask(async () =>
      setOptions(
        byId("history-by"),
        withAllOption(
          "Anyone",
          (await get("coders")).map(({ name }) => name),
        ),
      ),
    )();
  setOptions(byId("history-batch"), withAllOption("All", (await get("project")).about.batches));
  await showEntries();
}

// Show a page of the rows that fit the search, after the first `skip`.
async function showEntries(skip = 0) {
  const query = byId("query").value;
  const filters = { batch: byId("history-batch").value || null, by: byId("history-by").value || null };
  const entries = await search("history", { query, ...filters, n: PAGE + 1, skip });
  if (!entries) return;
  if (!skip) fill("entries");
  byId("entries").append(...entries.slice(0, PAGE).map(entry));
  const listed = byId("entries").childElementCount;
  const hasMore = entries.length > PAGE;
  byId("hits").textContent = listed
    ? `${hasMore ? "The first " : ""}${plural(listed, "row")}`
    : "Nothing was found.";
  byId("older").hidden = !hasMore;
}

function entry({ id, batch, text, labels, origin, trail }) {
  return make(
    "li",
    make(
      "div.strip",
      make("bdi", text.length > SHOWN ? `${text.slice(0, SHOWN)}…` : text),
      id &&
        Object.assign(
          button("small", () => correct({ id, batch }), "Correct"),
          { ariaLabel: `Correct ${id}` },
        ),
    ),
    categoryTitles(labels),
    make("small.origin", origin, id ? ` Row ${id} of ${batch}.` : ` It was in ${batch}.`),
    trail.length > 0 && make("ol.trail.quiet", trail.map(trailItem)),
  );
}

// Show one event of a row's history.
function trailItem({ kind, labels, who, made_at: madeAt, note, shown: offered, model, taxonomy }) {
  const when = new Date(madeAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const facts = [
    `${labels.map((label) => label.id).join(", ")} ${KINDS[kind] ?? kind} ${who}`,
    when,
    note && `“${note}”`,
    offered.length > 0 && `offered ${offered.join(", ")}`,
    model && `model ${model}`,
    `taxonomy ${taxonomy}`,
  ];
  return make("li", facts.filter(Boolean).join(" · "));
}

byId("query").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(
    userAction(() => showEntries()),
    PAUSE_MS,
  );
};
byId("query").onkeydown = (event) => {
  if (isComposing(event)) return;
  if (event.key === "Enter") {
    event.preventDefault(); // or the same key would press the button too
    byId("entries").querySelector("button")?.focus();
  } else if (event.key === "Escape") event.target.blur();
};
byId("history-batch").onchange = byId("history-by").onchange = userAction(() => showEntries());
byId("older").onclick = userAction(() => showEntries(byId("entries").childElementCount));
// A correction may reach the server only after the person has come back here.
outbox.events.addEventListener("saved", () => {
  if (!byId("history-screen").hidden) userAction(enter)();
});

export const controls = () => ({ keys: { "/": () => byId("query").select() } });
