// What a person did is kept in the browser until the server has confirmed it, and is sent in order.
// Each item has a storage key of its own, so that tabs do not overwrite each other's.

import { button, byId, fill, make, plural, saveFile } from "./dom.js";
import { askToConfirm, showError } from "./notices.js";
import { newKey, post, session } from "./server.js";

const RETRY_MS = 2000; // milliseconds
const REFUSALS = [403, 413, 422]; // sending the item again would not help

let clock = 0; // the latest item's time. It only rises, so that the keys sort in order
let sending;
let timer;

function items() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith("outbox "));
  return keys.sort().map((key) => ({ ...JSON.parse(localStorage[key]), key }));
}

// Whether an item is this person's, in this project.
// What someone else left in this browser is never sent under this person's sign-in.
function isOurs({ key, by }) {
  return (
    key.startsWith(`outbox ${session.about.key} `) && (session.person.is_typed || by === session.person.name)
  );
}

export const waiting = () => items().filter((item) => isOurs(item) && !item.refusal);
export const events = new EventTarget(); // "saved" after each item, and before that "refused" if it was
export const rowOf = (card) => JSON.stringify([card.batch, card.id]);

// Store a request, and send it in its turn. `what` describes it to a person.
// For `hold` milliseconds it stays here, and can be withdrawn.
export function send(route, body, { card, what, hold = 0 }) {
  clock = Math.max(clock + 1, Date.now());
  const key = `outbox ${session.about.key} ${clock} ${newKey()}`;
  const facts = {
    row: card && rowOf(card),
    by: session.person.name,
    project: session.about.name,
    after: Date.now() + hold,
  };
  localStorage[key] = JSON.stringify({ route, body, what, ...facts });
  show();
  return { saved: flush(), withdraw: () => forget([{ key }]) };
}

export function decide(card, categories, note = "", hold = 0) {
  const labels = categories.map((category) => category.id);
  const request = newKey();
  const { id, batch, stamp } = card;
  const shown = card.suggestions.map((each) => each.id);
  const what = `${labels.join(", ") || "cannot be coded"} for ${Object.values(card.inputs).join(" · ").slice(0, 80)}`;
  return {
    request,
    what,
    ...send("decide", { id, batch, stamp, labels, note, request, shown }, { card, what, hold }),
  };
}

export function undo(decision, card, what) {
  send("undo", { decision, holder: session.holder }, { card, what: `the undoing of ${what}` });
}

// Send all that is waiting, unless that is under way already.
export function flush() {
  sending ??= drain().finally(() => {
    sending = null;
  });
  return sending;
}

// Send the one item that a closing page still can, and return whether that leaves none.
export function flushOnLeaving() {
  const [first, second] = waiting();
  if (first) post(first.route, first.body, { as: first.by, keepalive: true }).catch(() => {});
  return !second;
}

// Send the items in order. Mark one that is refused; after any other failure, try again later.
async function drain() {
  clearTimeout(timer);
  for (let [item] = waiting(); item; [item] = waiting()) {
    const { key, ...stored } = item;
    const early = item.after - Date.now();
    if (0 < early && early < RETRY_MS) {
      await new Promise((resolve) => setTimeout(resolve, early));
      continue;
    }
    try {
      await post(item.route, item.body, { as: item.by, quick: true });
      localStorage.removeItem(key);
    } catch (error) {
      if (!REFUSALS.includes(error.status)) {
        if (error.status)
          showError(`${error.message} Your decisions are kept in this browser until they can be saved.`);
        timer = setTimeout(flush, RETRY_MS);
        return show();
      }
      localStorage[key] = JSON.stringify({ ...stored, refusal: error.message });
      events.dispatchEvent(new CustomEvent("refused", { detail: item }));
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
  const all = items();
  const unsent = waiting().length;
  const refused = all.filter((item) => isOurs(item) && item.refusal);
  const foreign = all.filter((item) => !isOurs(item) && item.route === "decide");
  const lost = refused.length + foreign.length;
  if (unsent) byId("saving").textContent = `${unsent} not yet saved`;
  else if (lost) byId("saving").textContent = `${lost} not saved`;
  else byId("saving").textContent = "All saved";
  if (byId("unsaved").dataset.count === `${lost}`) return;
  byId("unsaved").dataset.count = lost;
  const notices = refused.map((item) =>
    make(
      "p.notice.bad",
      `Not saved: ${item.what}. ${item.refusal} `,
      button("small", () => forget([item]), "Dismiss"),
    ),
  );
  fill("unsaved", notices, foreign.length > 0 && foreignNotice(foreign, all));
}

// Offer to download or discard the unsent decisions of another person or project.
function foreignNotice(foreign, all) {
  const owners = new Set(
    foreign.map((item) => `${item.by ?? item.body.by} in ${item.project ?? "another project"}`),
  );
  const undone = new Set(all.map((item) => item.body.decision));
  const cell = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const lines = foreign
    .filter(({ body }) => !undone.has(body.request))
    .map(({ body }) =>
      [body.id, body.batch ?? "", body.labels.join("|") || "cannot be coded", body.note].map(cell),
    );
  const download = () =>
    saveFile("unsaved.csv", new Blob([["\ufeffid,batch,label,note", ...lines].join("\r\n")]));
  const discard = async () => {
    if (await askToConfirm("These decisions will be lost.", "Discard them"))
      forget(all.filter((item) => !isOurs(item)));
  };
  return make(
    "p.notice",
    `This browser holds ${plural(foreign.length, "unsaved decision")} of ${[...owners].join(", ")}. `,
    "They are sent when that person opens that project here. ",
    button("small", download, "Download"),
    " ",
    button("small", discard, "Discard"),
  );
}
