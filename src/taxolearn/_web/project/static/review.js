// The Review screen: a hand of rows that nobody else has, topped up behind the person's back.

import * as answer from "./answer.js";
import { byId, count, offer, plural } from "./dom.js";
import * as finder from "./finder.js";
import { ALONE } from "./intent.js";
import { quietly, shown } from "./notices.js";
import * as outbox from "./outbox.js";
import { get, isShut, post, session } from "./server.js";

const HAND = 5, UNDOABLE = 50;  // rows
const RENEW = 10_000, IDLE = 600_000, GLANCE = 300;  // milliseconds
const { rowOf } = outbox, screen = byId("review-screen");

// Each item of the hand has a `card`, and perhaps a `draft`. One that `isPinned` was asked for by the person,
// and stays whatever the server hands out; `back` is the screen that sent it here to be corrected.
let hand = [], onDesk, shownAt = 0, handNumber = 0, fetching, isStale, lastAct = Date.now(), isKnown = false;
let desk;  // outlasts a reload: whether the person `isCoding`, how many rows are `done`, and the `acts` to undo

export function start() {
  const stored = JSON.parse(sessionStorage.desk ?? "{}"), owner = `${session.about.key} ${session.person.name}`;
  // A lead may only be looking, and must not take rows from those who code.
  desk = stored.owner === owner ? stored : { owner, isCoding: session.person.role === "coder", done: 0, acts: [] };
  // A page that was reloaded with unsent decisions has kept its rows.
  session.holder = sessionStorage.holder ?? session.holder;
  sessionStorage.removeItem("holder");
  if (desk.held) hand = [{ ...desk.held, isPinned: true }];
  setInterval(quietly(renew), RENEW);
  addEventListener("pagehide", () => {
    remember();
    if (outbox.flushOnLeaving()) release({ keepalive: true });
    else sessionStorage.holder = session.holder;
  });
}

function remember() {
  const draft = onDesk && answer.draft();
  if (!isShut()) sessionStorage.desk = JSON.stringify({ ...desk, held: draft && { ...onDesk, draft } });
}

export async function enter() {
  lastAct = Date.now();
  show();
  byId(onDesk ? "row" : "idle").focus({ preventScroll: true });
  await topUp();
}

// A row that the person has begun on stays theirs.
export function leave() {
  if (onDesk?.back) {
    hand.shift();
    onDesk = null;
  }
  if (!(onDesk ? answer.draft() : hand[0]?.draft)) putDown();
}

function putDown() {
  [hand, onDesk, isKnown] = [[], null, false];
  const own = ++handNumber;
  outbox.flush().then(() => own === handNumber && (screen.hidden || !desk.isCoding) && !outbox.waiting().length && release());
}

function release(options) {
  post("release", { holder: session.holder }, options).catch(() => {});  // or else the lease soon runs out
}

export const correct = shown(async ({ id, batch }) => {
  const card = await get("row", { id, batch });
  toFront({ card, isPinned: true, back: location.hash });
  location.hash = "review";
});

function toFront(item) {
  if (onDesk) onDesk.draft = answer.draft();
  hand = [item, ...hand.filter(({ card }) => rowOf(card) !== rowOf(item.card))];
}

async function renew() {
  if (desk.isCoding && hand.length && Date.now() - lastAct > IDLE) pause();
  else if (!outbox.waiting().length) await topUp();
}

function pause() {
  const draft = onDesk && answer.draft(), kept = draft && { ...onDesk, draft, isPinned: true };
  putDown();
  [desk.isCoding, hand] = [false, kept ? [kept] : []];
  show();
}

// One request at a time, and another after it if anything happened meanwhile.
function topUp() {
  isStale = true;
  return (fetching ??= (async () => {
    while (isStale) {
      isStale = false;
      await fetchRows();
    }
  })().finally(() => (fetching = null)));
}

async function fetchRows() {
  if (screen.hidden && !hand.length) return;
  if (!desk.isCoding || hand[0]?.back) {
    session.about = (await get("project")).about;
    return show();
  }
  const own = handNumber, unsent = outbox.waiting().map((item) => item.row), before = hand.map(({ card }) => rowOf(card));
  const n = HAND + Math.min(unsent.length, HAND);  // the server still counts those as in hand
  const { cards, about } = await post("next", { holder: session.holder, n, batch: byId("only").value || null }, { quick: true });
  if (own !== handNumber) return void (screen.hidden && release());
  // The row on the desk stays, so that no key lands on another. Nor does one come back that was just done.
  const given = new Map(cards.map((card) => [rowOf(card), card]));
  const stays = (item, at) => item.card.taxonomy === about.taxonomy && (at === 0 || item.isPinned || given.has(rowOf(item.card)));
  const outdated = hand.filter(({ card }) => card.taxonomy !== about.taxonomy).map(({ card }) => rowOf(card));
  hand = hand.filter(stays);
  for (const item of hand.slice(1)) item.card = given.get(rowOf(item.card)) ?? item.card;
  const known = new Set([...unsent, ...before.filter((row) => !outdated.includes(row)), ...hand.map(({ card }) => rowOf(card))]);
  hand.push(...cards.filter((card) => !known.has(rowOf(card))).map((card) => ({ card })));
  [session.about, isKnown] = [about, true];
  show();
}

function show() {
  const [item] = hand, { about } = session;
  offer(byId("only"), [["", "All"], ...about.batches.map((name) => [name, name])]);
  const left = `${count(about.left)}${about.left_is_more ? " or more" : ""} to code`;
  byId("left").textContent = item?.back ? "Correcting a row" : `${left} · ${count(desk.done)} done here`;
  [byId("desk").hidden, byId("idle").hidden] = [!item, Boolean(item)];
  for (const id of ["refuse", "several", "skip"]) byId(id).disabled = !item;
  byId("undo").disabled = !desk.acts.length || Boolean(item?.back);
  if (!item) showIdle();
  else if (screen.hidden) return;
  else if (item !== onDesk) {
    answer.present(item.card, decide, item.draft);
    shownAt = Date.now();
  }
  onDesk = item;
}

function showIdle() {
  const { left, unrun } = session.about, isLead = session.person.role === "lead";
  const isWaiting = desk.isCoding && (!isKnown || outbox.waiting().length > 0);
  let [title, text] = ["Nothing is waiting for you", isLead ? "Under Batches, run the project to judge a finished audit, or add a file." : ""];
  if (isWaiting) [title, text] = ["Waiting for the server", ""];
  else if (left && !desk.isCoding) [title, text] = [`${plural(left, "row")} to code`, "Rows are set aside for you only while you code."];
  else if (unrun.length) [title, text] = [`${unrun.join(", ")} must be run first`, `${isLead ? "Press Run" : "A lead can run it"} under Batches.`];
  else if (left) text = "The open rows are with other people, in another batch, waiting for a second person, or among those that you skipped.";
  [byId("idle-title").textContent, byId("idle-text").textContent] = [title, text];
  byId("begin").hidden = desk.isCoding || !left;
  byId("unskip").hidden = !desk.isCoding || isWaiting || !left;
  byId("confirm").hidden = true;
}

function decide(categories, note, hold) {
  const sent = outbox.decide(onDesk.card, categories, note, hold);
  return advance({ request: sent.request, what: sent.what, draft: { chosen: categories, note } }, sent);
}

function skip(hold) {
  const { card, back } = onDesk, { id, batch } = card, what = `skipped ${id}`, draft = answer.draft();
  if (back) return void (location.hash = back);
  const note = draft && draft.note !== card.note ? draft.note : "";
  return advance({ what, draft }, outbox.send("skip", { id, batch, note }, { card, what, hold }));
}

// Returns a function that takes the act back, while the outbox still holds it.
function advance(act, { saved, withdraw }) {
  const item = Object.assign(hand.shift(), { draft: answer.draft() }), { back } = item;
  let isWithdrawn = false;
  desk.acts = [...desk.acts.slice(1 - UNDOABLE), { ...act, card: item.card }];
  if (act.request) desk.done++;
  onDesk = null;
  if (back) {
    // No other row may show in between.
    byId("desk").hidden = true;
    byId("last").textContent = `Last: ${act.what}`;
    saved.then(() => isWithdrawn || (location.hash = back));
  } else tell(`Last: ${act.what}`);
  return () => {
    isWithdrawn = true;
    withdraw();
    takeLastAct();
    toFront(item);
    tell("");
  };
}

function takeLastAct() {
  const act = desk.acts.pop();
  if (act.request) desk.done--;
  return act;
}

function undo() {
  if (byId("undo").disabled) return;
  const { request, what, card, draft } = takeLastAct();
  if (request) outbox.undo(request, card, what);
  else outbox.send("unskip", { id: card.id, batch: card.batch, holder: session.holder }, { card, what: `bringing back ${card.id}` });
  toFront({ card, draft, isPinned: true });
  tell(`Undone: ${what}`);
}

function tell(news) {
  byId("last").textContent = news;
  lastAct = Date.now();
  show();
  remember();
}

const begin = shown(async () => {
  desk.isCoding = true;
  await enter();
});

byId("begin").onclick = begin;
byId("skip").onclick = () => skip(0);
byId("undo").onclick = undo;
byId("only").onchange = shown(async () => {
  [hand, onDesk, isKnown, handNumber] = [[], null, false, handNumber + 1];
  await post("release", { holder: session.holder });
  await enter();
});
byId("unskip").onclick = () => outbox.send("unskip", { holder: session.holder }, { what: "bringing rows back" });
outbox.events.addEventListener("saved", quietly(topUp));

export function controls() {
  const keys = { u: { later: undo, repeats: true } };
  if (!onDesk) return { keys: { ...keys, Enter: () => byId("begin").hidden || begin() }, type: () => {} };
  Object.assign(keys, answer.keys(), { s: onDesk.back ? { later: () => skip(0) } : { now: () => skip(ALONE + 100) } });
  // A key that comes as the row appears was not meant to decide it, so it counts as typing.
  if (Date.now() - shownAt < GLANCE) for (const name of "s123456789") delete keys[name];
  return { keys, type: finder.type, isTyping: finder.isOpen() };
}
