// What a person did is kept in the browser until the server has confirmed it, and is sent in order.
// Each item has a storage key of its own, so that tabs do not overwrite each other's.

import { button, byId, fill, make, plural, saveFile } from "./dom.js";
import { ask, complain } from "./notices.js";
import { newKey, post, session } from "./server.js";

const RETRY = 2000;  // milliseconds
const REFUSALS = [403, 413, 422];  // sending the item again would not help

let clock = 0, sending, timer;

function items() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith("outbox "));
  return keys.sort().map((key) => ({ ...JSON.parse(localStorage[key]), key }));
}

// What someone else left in this browser is never sent under this person's sign-in.
function isOurs({ key, by }) {
  return key.startsWith(`outbox ${session.about.key} `) && (session.person.is_typed || by === session.person.name);
}

export const waiting = () => items().filter((item) => isOurs(item) && !item.refusal);
export const events = new EventTarget();  // "saved", after each item
export const rowOf = (card) => JSON.stringify([card.batch, card.id]);

// `what` describes the item to a person. For `hold` milliseconds it stays here, and can be withdrawn.
export function send(route, body, { card, what, hold = 0 }) {
  clock = Math.max(clock + 1, Date.now());
  const key = `outbox ${session.about.key} ${clock} ${newKey()}`;
  const facts = { row: card && rowOf(card), by: session.person.name, project: session.about.name, after: Date.now() + hold };
  localStorage[key] = JSON.stringify({ route, body, what, ...facts });
  show();
  return { saved: flush(), withdraw: () => forget([{ key }]) };
}

export function decide(card, categories, note = "", hold = 0) {
  const labels = categories.map((category) => category.id), request = newKey();
  const { id, batch, stamp } = card, shown = card.suggestions.map((each) => each.id);
  const what = `${labels.join(", ") || "cannot be coded"} for ${Object.values(card.inputs).join(" · ").slice(0, 80)}`;
  return { request, what, ...send("decide", { id, batch, stamp, labels, note, request, shown }, { card, what, hold }) };
}

export function undo(decision, card, what) {
  send("undo", { decision, holder: session.holder }, { card, what: `the undoing of ${what}` });
}

export function flush() {
  return (sending ??= drain().finally(() => (sending = null)));
}

// A page that is closing can still send one item. Says whether that leaves none.
export function flushOnLeaving() {
  const [first, second] = waiting();
  if (first) post(first.route, first.body, { as: first.by, keepalive: true }).catch(() => {});
  return !second;
}

async function drain() {
  clearTimeout(timer);
  for (let item; ([item] = waiting()).length;) {
    const { key, ...stored } = item, early = item.after - Date.now();
    if (0 < early && early < RETRY) {
      await new Promise((resolve) => setTimeout(resolve, early));
      continue;
    }
    try {
      await post(item.route, item.body, { as: item.by, quick: true });
      localStorage.removeItem(key);
    } catch (error) {
      if (!REFUSALS.includes(error.status)) {
        if (error.status) complain(`${error.message} Your decisions are kept in this browser until they can be saved.`);
        timer = setTimeout(flush, RETRY);
        return show();
      }
      localStorage[key] = JSON.stringify({ ...stored, refusal: error.message });
    }
    show();
    events.dispatchEvent(new Event("saved"));
  }
  show();
}

function forget(some) {
  for (const { key } of some) localStorage.removeItem(key);
  show();
}

function show() {
  const all = items(), unsent = waiting().length;
  const refused = all.filter((item) => isOurs(item) && item.refusal);
  const strays = all.filter((item) => !isOurs(item) && item.route === "decide");
  const lost = refused.length + strays.length;
  byId("saving").textContent = unsent ? `${unsent} not yet saved` : lost ? `${lost} not saved` : "All saved";
  if (byId("unsaved").dataset.count === `${lost}`) return;
  byId("unsaved").dataset.count = lost;
  const notices = refused.map((item) =>
    make("p.notice.bad", `Not saved: ${item.what}. ${item.refusal} `, button("small", () => forget([item]), "Dismiss")));
  fill("unsaved", notices, strays.length > 0 && strayNotice(strays, all));
}

function strayNotice(strays, all) {
  const owners = new Set(strays.map((item) => `${item.by ?? item.body.by} in ${item.project ?? "another project"}`));
  const undone = new Set(all.map((item) => item.body.decision));
  const cell = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const lines = strays.filter(({ body }) => !undone.has(body.request))
    .map(({ body }) => [body.id, body.batch ?? "", body.labels.join("|") || "cannot be coded", body.note].map(cell));
  const download = () => saveFile("unsaved.csv", new Blob([["\ufeffid,batch,label,note", ...lines].join("\r\n")]));
  const discard = async () => (await ask("These decisions will be lost.", "Discard them")) && forget(all.filter((item) => !isOurs(item)));
  return make("p.notice",
    `This browser holds ${plural(strays.length, "unsaved decision")} of ${[...owners].join(", ")}. `,
    "They are sent when that person opens that project here. ",
    button("small", download, "Download"), " ", button("small", discard, "Discard"));
}
