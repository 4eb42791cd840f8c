// What a person did is kept in the browser until the server has confirmed it, and is sent in order.
// Each item has a storage key of its own, so that tabs do not overwrite each other's.

import { button, byId, complain, fill, make } from "./dom.js";
import { newKey, post, session } from "./server.js";

const RETRY = 2000;  // milliseconds
const REFUSALS = [413, 422];  // sending the item again would not help

let clock = 0, sending, timer;

function items() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(`outbox ${session.about.key} `));
  return keys.sort().map((key) => ({ key, ...JSON.parse(localStorage[key]) }));
}

export const waiting = () => items().filter((item) => !item.refusal);
export const events = new EventTarget();  // "saved", once all that waited has been sent

// `id` is the row's, and `what` describes the item to a person.
export function send(route, body, id, what) {
  clock = Math.max(clock + 1, Date.now());
  localStorage[`outbox ${session.about.key} ${clock} ${newKey()}`] = JSON.stringify({ route, body, id, what });
  show();
  return flush();
}

export function flush() {
  return (sending ??= drain().finally(() => (sending = null)));
}

async function drain() {
  clearTimeout(timer);
  let sent = 0;
  for (let item; ([item] = waiting()).length; sent++) {
    const { key, ...stored } = item;
    try {
      await post(item.route, item.body, { quick: true });
      localStorage.removeItem(key);
    } catch (error) {
      if (!REFUSALS.includes(error.status)) {
        complain(`${error.message} Your decisions are kept in this browser, and will be sent when it is back.`);
        timer = setTimeout(flush, RETRY);
        return show();
      }
      localStorage[key] = JSON.stringify({ ...stored, refusal: error.message });
    }
  }
  show();
  if (sent) {
    complain("");
    events.dispatchEvent(new Event("saved"));
  }
}

function show() {
  const unsent = waiting().length, refused = items().filter((item) => item.refusal);
  byId("saving").textContent = unsent ? `${unsent} not yet saved` : "All saved";
  if (refused.length === byId("refused").childElementCount) return;
  fill("refused", refused.map(({ key, what, refusal }) => {
    const dismiss = button("small", () => (localStorage.removeItem(key), show()), "Dismiss");
    return make("p.notice.bad", `Not saved: ${what}. ${refusal} `, dismiss);
  }));
}

export function decide(card, categories, note = "") {
  const labels = categories.map((category) => category.id), request = newKey();
  const body = { id: card.id, labels, note, request, by: session.by, taxonomy: card.taxonomy };
  const what = `${labels.join(", ") || "cannot be coded"} for ${Object.values(card.inputs).join(" · ").slice(0, 80)}`;
  return { request, what, saved: send("decide", { ...body, shown: card.suggestions.map((each) => each.id) }, card.id, what) };
}
