// The Review screen: a few rows that the server has reserved for this person, refilled in the background.

import * as answer from "./answer.js";
import { byId, count, plural, setOptions } from "./dom.js";
import * as finder from "./finder.js";
import { TYPING_GAP_MS } from "./intent.js";
import { backgroundTask, showError, userAction } from "./notices.js";
import * as outbox from "./outbox.js";
import { get, isSignedOut, post, session } from "./server.js";

const HELD_ROWS = 5;
const UNDOABLE_ACTS = 50;
const RENEW_MS = 10_000; // how often the reservation is renewed
const IDLE_MS = 600_000; // after this long with no act, the rows are given back
const GLANCE_MS = 300; // nobody has read a row that has been shown for less
const { rowOf } = outbox;
const screen = byId("review-screen");

// The rows that the person holds. Each has a `card`, and perhaps a `draft`.
// One that `isPinned` was asked for by the person, and stays whatever the server hands out.
// `back` is the screen that sent it here to be corrected.
let heldRows = [];
let current; // the one that is shown
let shownAt = 0;
let generation = 0; // counts the times that the rows were given back, so that a late reply is dropped
let fetching; // the refill that is under way
let isStale; // whether another must follow it
let lastActAt = Date.now();
let hasFetched = false; // whether the server has said which rows there are
// What outlasts a reload: whether the person `isCoding`, in which `batch` if only one,
// how many rows are `done`, and the `acts` to undo.
let sitting;

// Restore what a reload interrupted, and begin to renew the reservation.
export function start() {
  const stored = JSON.parse(sessionStorage.desk ?? "{}");
  const owner = `${session.about.key} ${session.person.name}`;
  // A lead may only be looking, and must not take rows from those who code.
  sitting =
    stored.owner === owner ? stored : { owner, isCoding: session.person.role === "coder", done: 0, acts: [] };
  // A page that was reloaded with unsent decisions has kept its rows.
  session.holder = sessionStorage.holder ?? session.holder;
  sessionStorage.removeItem("holder");
  if (sitting.held) heldRows = [{ ...sitting.held, isPinned: true }];
  setInterval(backgroundTask(renew), RENEW_MS);
  addEventListener("pagehide", () => {
    saveSitting();
    if (outbox.flushOnLeaving()) release({ keepalive: true });
    else sessionStorage.holder = session.holder;
  });
}

function saveSitting() {
  const draft = current && answer.draft();
  if (!isSignedOut())
    sessionStorage.desk = JSON.stringify({ ...sitting, held: draft && { ...current, draft } });
}

export async function enter() {
  lastActAt = Date.now();
  show();
  byId(current ? "row" : "idle").focus({ preventScroll: true });
  await refill();
}

// Give the rows back, unless the person has begun on one.
export function leave() {
  if (current?.back) {
    heldRows.shift();
    current = null;
  }
  const draft = current ? answer.draft() : heldRows[0]?.draft;
  if (!draft) giveRowsBack();
}

// Give the rows back to the server, once every decision on them is saved.
function giveRowsBack() {
  clearRows();
  const own = generation;
  outbox.flush().then(() => {
    const hasLeft = screen.hidden || !sitting.isCoding;
    if (own === generation && hasLeft && !outbox.waiting().length) release();
  });
}

function clearRows() {
  heldRows = [];
  current = null;
  hasFetched = false;
  generation++;
}

function release(options) {
  post("release", { holder: session.holder }, options).catch(() => {}); // or else the lease soon runs out
}

// Open a row from another screen, to change its label.
export const correct = userAction(async ({ id, batch }) => {
  const card = await get("row", { id, batch });
  toFront({ card, isPinned: true, back: location.hash });
  location.hash = "review";
});

function toFront(item) {
  if (current) current.draft = answer.draft();
  heldRows = [item, ...heldRows.filter(({ card }) => rowOf(card) !== rowOf(item.card))];
}

async function renew() {
  if (sitting.isCoding && heldRows.length && Date.now() - lastActAt > IDLE_MS) pause();
  else if (!outbox.waiting().length) await refill();
}

// Stop coding after a long idle time. Only a row that was begun on is kept.
function pause() {
  const kept = rowsBegunOn();
  giveRowsBack();
  sitting.isCoding = false;
  heldRows = kept;
  show();
}

// Return the row that is shown with its draft, if it has one, as a list of rows to hold.
function rowsBegunOn() {
  const draft = current && answer.draft();
  return draft ? [{ ...current, draft, isPinned: true }] : [];
}

// Fetch rows to replace those that are done. One request runs at a time,
// and another after it if anything happened meanwhile.
function refill() {
  isStale = true;
  fetching ??= fetchWhileStale().finally(() => {
    fetching = null;
  });
  return fetching;
}

async function fetchWhileStale() {
  while (isStale) {
    isStale = false;
    await fetchRows();
  }
}

async function fetchRows() {
  if (screen.hidden && !heldRows.length) return;
  if (!sitting.isCoding || heldRows[0]?.back) {
    session.about = (await get("project")).about;
    return show();
  }
  const own = generation;
  const unsent = outbox.waiting().map((item) => item.row);
  const before = heldRows.map(({ card }) => rowOf(card));
  const n = HELD_ROWS + Math.min(unsent.length, HELD_ROWS); // the server still counts those as in hand
  const asked = { holder: session.holder, n, batch: sitting.batch };
  const reply = await post("next", asked, { quick: true }).catch(leaveRemovedBatch);
  if (!reply) return;
  const { cards, about } = reply;
  if (own !== generation) {
    if (screen.hidden) release();
    return;
  }
  // The row that is shown stays, so that no key lands on another. Nor does one come back that was just done.
  const given = new Map(cards.map((card) => [rowOf(card), card]));
  const stays = (item, at) =>
    item.card.taxonomy === about.taxonomy && (at === 0 || item.isPinned || given.has(rowOf(item.card)));
  const outdated = heldRows
    .filter(({ card }) => card.taxonomy !== about.taxonomy)
    .map(({ card }) => rowOf(card));
  heldRows = heldRows.filter(stays);
  for (const item of heldRows.slice(1)) item.card = given.get(rowOf(item.card)) ?? item.card;
  const known = new Set([
    ...unsent,
    ...before.filter((row) => !outdated.includes(row)),
    ...heldRows.map(({ card }) => rowOf(card)),
  ]);
  heldRows.push(...cards.filter((card) => !known.has(rowOf(card))).map((card) => ({ card })));
  session.about = about;
  hasFetched = true;
  show();
}

// Turn to all batches if a request failed because a lead has removed the chosen one.
async function leaveRemovedBatch(error) {
  const { batch } = sitting;
  if (error.status !== 422 || !batch || (await get("project")).about.batches.includes(batch)) throw error;
  showError(`The batch ${batch} has been removed.`);
  chooseBatch(
    null,
    rowsBegunOn().filter(({ card }) => card.batch !== batch),
  );
  isStale = true;
}

// Take rows only from this batch, or with null from all, and hold no others than those `kept`.
function chooseBatch(batch, kept) {
  sitting.batch = batch;
  clearRows();
  heldRows = kept;
  show();
}

function show() {
  const [item] = heldRows;
  const { about } = session;
  setOptions(byId("only"), [["", "All"], ...about.batches.map((name) => [name, name])]);
  byId("only").value = sitting.batch ?? "";
  const scope = sitting.batch ? " in all batches" : "";
  const left = `${count(about.left)}${about.left_is_more ? " or more" : ""} to code${scope}`;
  byId("left").textContent = item?.back ? "Correcting a row" : `${left} · ${count(sitting.done)} done here`;
  byId("desk").hidden = !item;
  byId("idle").hidden = Boolean(item);
  for (const id of ["refuse", "several", "skip"]) byId(id).disabled = !item;
  byId("undo").disabled = !sitting.acts.length || Boolean(item?.back);
  if (!item) showIdle();
  else if (screen.hidden) return;
  else if (item !== current) {
    answer.present(item.card, decide, item.draft);
    shownAt = Date.now();
  }
  current = item;
}

// Say why there is no row to show.
function showIdle() {
  const { left, unrun } = session.about;
  const isLead = session.person.role === "lead";
  const isWaiting = sitting.isCoding && (!hasFetched || outbox.waiting().length > 0);
  let [title, text] = [
    "Nothing is waiting for you",
    isLead ? "Under Batches, run the project to judge a finished audit, or add a file." : "",
  ];
  if (isWaiting) [title, text] = ["Waiting for the server", ""];
  else if (left && !sitting.isCoding)
    [title, text] = [`${plural(left, "row")} to code`, "Rows are set aside for you only while you code."];
  else if (unrun.length)
    [title, text] = [
      `${unrun.join(", ")} must be run first`,
      `${isLead ? "Press Run" : "A lead can run it"} under Batches.`,
    ];
  else if (left)
    text =
      "The open rows are with other people, in another batch, waiting for a second person, or among those that you skipped.";
  byId("idle-title").textContent = title;
  byId("idle-text").textContent = text;
  byId("begin").hidden = sitting.isCoding || !left;
  byId("unskip").hidden = !sitting.isCoding || isWaiting || !left;
  byId("confirm").hidden = true;
}

// Whether a correction only repeats the person's own decision. Sent, it could undo someone else's ruling.
function isUnchanged({ card, back }, categories, note) {
  const codes = (some) => JSON.stringify(some.map(({ id }) => id).sort());
  const given = categories.length ? categories : [{ id: answer.NO_CODE }];
  const isOwn = back && !card.reason && card.coder === session.person.name;
  return isOwn && note === card.note && codes(given) === codes(card.decided);
}

function decide(categories, note, hold) {
  if (isUnchanged(current, categories, note)) return goBack(hold);
  const sent = outbox.decide(current.card, categories, note, hold);
  return advance({ request: sent.request, what: sent.what, draft: { chosen: categories, note } }, sent);
}

// Return to the screen that sent the row here, after `hold` milliseconds. Return a function that stops that.
function goBack(hold) {
  const { back } = current;
  const timer = setTimeout(() => {
    location.hash = back;
  }, hold);
  return () => clearTimeout(timer);
}

function skip(hold) {
  const { card, back } = current;
  const { id, batch } = card;
  const what = `skipped ${id}`;
  const draft = answer.draft();
  if (back) return goBack(hold);
  const note = draft && draft.note !== card.note ? draft.note : "";
  return advance({ what, draft }, outbox.send("skip", { id, batch, note }, { card, what, hold }));
}

// Move on from a row that was decided or skipped.
// Return a function that takes the act back, while the outbox still holds it.
function advance(act, { saved, withdraw }) {
  const item = Object.assign(heldRows.shift(), { draft: answer.draft() });
  const { back } = item;
  let isWithdrawn = false;
  sitting.acts = [...sitting.acts.slice(1 - UNDOABLE_ACTS), { ...act, card: item.card }];
  if (act.request) sitting.done++;
  current = null;
  if (back) {
    // No other row may show in between.
    byId("desk").hidden = true;
    byId("last").textContent = `Last: ${act.what}`;
    saved.then(() => {
      if (!isWithdrawn) location.hash = back;
    });
  } else announce(`Last: ${act.what}`);
  return () => {
    isWithdrawn = true;
    withdraw();
    takeLastAct();
    toFront(item);
    announce("");
  };
}

function takeLastAct() {
  const act = sitting.acts.pop();
  if (act.request) sitting.done--;
  return act;
}

function undo() {
  if (byId("undo").disabled) return;
  const { request, what, card, draft } = takeLastAct();
  if (request) outbox.undo(request, card, what);
  else
    outbox.send(
      "unskip",
      { id: card.id, batch: card.batch, holder: session.holder },
      { card, what: `bringing back ${card.id}` },
    );
  toFront({ card, draft, isPinned: true });
  announce(`Undone: ${what}`);
}

function announce(news) {
  byId("last").textContent = news;
  lastActAt = Date.now();
  show();
  saveSitting();
}

const begin = userAction(async () => {
  sitting.isCoding = true;
  await enter();
});

byId("begin").onclick = begin;
byId("skip").onclick = () => skip(0);
byId("undo").onclick = undo;
byId("only").onchange = userAction(async () => {
  chooseBatch(byId("only").value || null, rowsBegunOn());
  await post("release", { holder: session.holder });
  await enter();
});
byId("unskip").onclick = () =>
  outbox.send("unskip", { holder: session.holder }, { what: "bringing rows back" });
outbox.events.addEventListener("saved", backgroundTask(refill));
outbox.events.addEventListener("refused", ({ detail: { route, row } }) => {
  if (route !== "undo") return;
  heldRows = heldRows.filter(({ card }) => rowOf(card) !== row); // the decision stands, so the row is done
  announce("");
});

export function controls() {
  const keys = { u: { later: undo, repeats: true } };
  if (!current) {
    keys.Enter = () => {
      if (!byId("begin").hidden) begin();
    };
    return { keys, type: () => {} };
  }
  Object.assign(keys, answer.keys(), {
    s: current.back ? { later: () => skip(0) } : { now: () => skip(TYPING_GAP_MS + 100) },
  });
  // A key that comes as the row appears was not meant to decide it, so it counts as typing.
  if (Date.now() - shownAt < GLANCE_MS) for (const name of "s123456789") delete keys[name];
  return { keys, type: finder.type, isTyping: finder.isOpen() };
}
