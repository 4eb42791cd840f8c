// The Review screen: a hand of rows that nobody else has, topped up behind the person's back.

import * as answer from "./answer.js";
import { byId, count, offer, shown } from "./dom.js";
import * as outbox from "./outbox.js";
import { get, post, session } from "./server.js";

const HAND = 5;  // rows
const RENEW = 10_000, IDLE = 600_000;  // milliseconds

let hand = [], onDesk, fetching = 0, lastAct = Date.now(), doneCount = 0, isKnown = false;
let detour;  // a row that another screen sent here to be corrected, and the way back
const acts = [];  // to undo, the latest last

export async function enter() {
  if (!detour) [hand, onDesk, isKnown] = [[], null, false];
  show();
  await topUp();
}

export function leave() {
  detour = null;
}

export const correct = shown(async (id) => {
  detour = { card: await get("row", { id }), back: location.hash };
  location.hash = "review";
});

async function topUp() {
  if (byId("review-screen").hidden || detour) return;
  const own = ++fetching, { by, holder } = session;
  const unsent = new Set(outbox.waiting().map((item) => item.id)), before = new Set(hand.map((card) => card.id));
  const { cards, about } = await post("next", { by, holder, n: HAND, batch: byId("only").value || null }, { quick: true });
  if (own !== fetching) return;
  // The row on the desk stays, so that no key lands on another. Nor does one come back that was just done.
  const isDone = (id) => unsent.has(id) || (before.has(id) && !hand.some((card) => card.id === id));
  const kept = hand.slice(0, 1).filter((card) => card.taxonomy === about.taxonomy);
  hand = [...kept, ...cards.filter((card) => card.id !== kept[0]?.id && !isDone(card.id))];
  [session.about, isKnown] = [about, true];
  show();
}

function show() {
  const card = detour?.card ?? hand[0], { about } = session, isWaiting = !isKnown || outbox.waiting().length > 0;
  offer(byId("only"), [["", "All"], ...about.batches.map((name) => [name, name])]);
  const left = `${count(about.left)}${about.left_is_more ? " or more" : ""} rows open`;
  byId("left").textContent = detour ? "Correcting a row" : `${left} · ${count(doneCount)} done here`;
  [byId("desk").hidden, byId("idle").hidden, byId("unskip").hidden] = [!card, Boolean(card), isWaiting || !about.left];
  byId("idle-title").textContent = isWaiting ? "Waiting for the server" : "Nothing is waiting for you";
  byId("idle-text").textContent = isWaiting ? "" : about.left
    ? "The open rows are with other people, in another batch, or among those that you skipped."
    : "Under Batches, run the project to judge a finished audit, or add a file.";
  for (const id of ["refuse", "several", "skip"]) byId(id).disabled = !card;
  byId("undo").disabled = !acts.length || Boolean(detour);
  if (card && card !== onDesk) answer.present(card, decide);
  onDesk = card;
}

function decide(categories, note) {
  const { request, what, saved } = outbox.decide(onDesk, categories, note);
  if (detour) return goBack(saved);
  doneCount++;
  advance({ route: "undo", body: { decision: request }, what });
}

function skip() {
  if (detour) return goBack();
  const what = `skipped ${onDesk.id}`;
  outbox.send("skip", { id: onDesk.id, by: session.by }, onDesk.id, what);
  advance({ route: "unskip", body: { id: onDesk.id }, what });
}

async function goBack(saved) {
  const { back } = detour;
  [byId("desk").hidden, onDesk] = [true, null];
  await saved;
  location.hash = back;
}

function advance(act) {
  acts.push({ ...act, card: hand.shift() });
  tell(`Last: ${act.what}`);
}

function undo() {
  if (byId("undo").disabled) return;
  const { route, body, what, card } = acts.pop();
  outbox.send(route, { ...body, by: session.by, holder: session.holder }, card.id, `the undoing of ${what}`);
  doneCount -= route === "undo";
  hand = [card, ...hand.filter((each) => each.id !== card.id)];
  tell(`Undone: ${what}`);
}

function tell(news) {
  byId("last").textContent = news;
  lastAct = Date.now();
  show();
}

byId("skip").onclick = skip;
byId("undo").onclick = undo;
byId("only").onchange = shown(enter);
byId("unskip").onclick = () => outbox.send("unskip", { by: session.by, holder: session.holder }, null, "bringing rows back");
outbox.events.addEventListener("saved", shown(topUp));
// This keeps the rows in hand, but not for someone who has walked away.
setInterval(() => {
  if (session.about && !outbox.waiting().length && (!hand.length || Date.now() - lastAct < IDLE)) shown(topUp)();
}, RENEW);

export const keys = () => ({ u: undo, ...(onDesk && { ...answer.keys, s: skip }) });
