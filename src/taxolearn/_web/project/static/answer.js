// The row that is shown, and the ways to give it labels.

import { button, byId, categoryTitle, categoryTitles, fill, isComposing, make } from "./dom.js";
import * as finder from "./finder.js";
import { TYPING_GAP_MS } from "./intent.js";
import { session } from "./server.js";

const LONG_TEXT = 240; // characters of a text that gets smaller type
const TICK_GAP_MS = 250; // milliseconds. Digits that come faster are a code
export const NO_CODE = "cannot be coded";
const note = byId("note");
const reason = byId("reason");

let card;
let onDecide; // called with the decision
let chosen; // the categories that are ticked
let isTouched; // whether the person has changed those
let isMultiple; // whether a choice ticks a category, where it would otherwise decide the row
let lastEdited = note; // of the two fields
let wantsMultiple; // the person's own setting of that, if they made one

// What the person has entered and not yet saved, if anything.
export function draft() {
  const written = (byId("refusing").hidden ? note : lastEdited).value;
  return card && (isTouched || written !== card.note) ? { chosen, note: written } : null;
}

// Show a row. `onDecision` gets the categories, the note, and for how long to hold them back.
// `earlier` is a draft to go on from.
export function present(next, onDecision, earlier) {
  card = next;
  onDecide = onDecision;
  isTouched = Boolean(earlier);
  chosen = (earlier?.chosen ?? card.decided).filter((category) => category.id !== NO_CODE);
  note.value = earlier?.note ?? card.note;
  const inputs = Object.entries(card.inputs);
  fill(
    "inputs",
    inputs.map(([name, text]) => [
      inputs.length > 1 && make("small", name),
      Object.assign(make(text.length > LONG_TEXT ? "p.long" : "p", text || "(empty)"), { dir: "auto" }),
    ]),
  );
  const others = [
    ["id", card.id],
    ["batch", card.batch],
    ...Object.entries(card.others).filter(([, text]) => text),
  ];
  fill(
    "others",
    others.map(([name, text]) => make("div", make("dt", name), make("dd", text))),
  );
  Object.assign(byId("remark"), { textContent: card.remark, hidden: !card.remark });
  const isOwn = card.coder === session.person.name;
  fill(
    "current",
    card.decided.length > 0 && [
      isOwn ? "You coded it as " : "Coded now as ",
      categoryTitles(card.decided),
      !isOwn && make("small", ` · ${card.coder}`),
    ],
  );
  // A ruling between sets of labels takes a whole set at once.
  const sets = card.sides.some((side) => side.length > 1) ? card.sides : [];
  fill(
    "sides",
    sets.map((side) =>
      button(
        "small",
        () => (side[0].id === NO_CODE ? askForReason() : onDecide(side, note.value)),
        "Rule for ",
        categoryTitles(side),
      ),
    ),
  );
  byId("shuffled").hidden = !["audit", "adjudicate"].includes(card.reason);
  fill(
    "suggestions",
    card.suggestions.map((category, at) =>
      finder.option(category, () => toggle(category), at < 9 && `${at + 1}`),
    ),
  );
  const nearest = card.neighbours.map(({ text, labels }) =>
    make(
      "li",
      make("bdi", text),
      labels.map((category) => button("plain", () => add(category), categoryTitle(category))),
    ),
  );
  fill("nearest", nearest.length ? nearest : make("li.quiet", "No decided row shares a word with this one."));
  finder.reset(card, { onPick: add, onClose: leaveField });
  isMultiple = chosen.length > 1 || (wantsMultiple ?? session.about.several);
  showChosen();
  leaveField();
  scrollTo(0, 0);
}

const isChosen = (category) => chosen.some((each) => each.id === category.id);

// Decide the row with this category, or tick it if the row takes several.
function add(category, hold) {
  if (category.id === NO_CODE) return askForReason();
  if (!isMultiple) return onDecide([category], note.value, hold);
  tick(isChosen(category) ? chosen : [...chosen, category]);
}

// Choose a category, or untick it. Return a function that takes that back.
function toggle(category, hold) {
  if (!isMultiple || category.id === NO_CODE) return add(category, hold);
  const before = chosen;
  tick(isChosen(category) ? chosen.filter((each) => each.id !== category.id) : [...chosen, category]);
  return () => tick(before);
}

function tick(categories) {
  chosen = categories;
  isTouched = true;
  showChosen();
  finder.close();
  leaveField();
}

// Switch between one label and several. Calling it again takes that back, so it returns itself.
function toggleMultiple() {
  isMultiple = !isMultiple;
  wantsMultiple = isMultiple;
  showChosen();
  return toggleMultiple;
}

function showChosen() {
  const chips = chosen.map((category) =>
    button("small", () => toggle(category), categoryTitle(category), " ×"),
  );
  fill("chosen", isMultiple && chips);
  byId("several").ariaPressed = isMultiple;
  Object.assign(byId("confirm"), { hidden: !isMultiple, disabled: !chosen.length });
  byId("suggestions")
    .querySelectorAll(".pick")
    .forEach((pick, at) => {
      pick.ariaPressed = isMultiple ? isChosen(card.suggestions[at]) : null;
    });
}

function confirmChosen() {
  if (isMultiple) return chosen.length && onDecide(chosen, note.value);
  // A new note is saved with the labels that the row is shown to have.
  const shown = card.decided.filter((category) => category.id !== NO_CODE);
  if (shown.length && note.value !== card.note) onDecide(shown, note.value);
}

// Ask why the row cannot be coded. The field is under the text,
// so that a phone's keyboard leaves both in view.
function askForReason() {
  byId("refusing").hidden = false;
  reason.value = note.value;
  lastEdited = note;
  scrollTo(0, 0);
  reason.focus({ preventScroll: true });
}

function leaveField() {
  byId("refusing").hidden = true;
  byId("row").focus({ preventScroll: true });
}

// Move the focus through the suggestions or the search results.
function move(step) {
  const options = [...byId(finder.isOpen() ? "found" : "suggestions").querySelectorAll(".pick, .step")];
  const at = options.indexOf(document.activeElement);
  options.at(at < 0 ? Math.min(step, 0) : (at + step) % options.length)?.focus();
}

note.oninput = reason.oninput = ({ target }) => {
  lastEdited = target;
};
note.onkeydown = (event) => {
  if (!isComposing(event) && ["Enter", "Escape"].includes(event.key)) leaveField();
};
reason.onkeydown = (event) => {
  if (isComposing(event)) return;
  if (event.key === "Enter") byId("refused").click();
  else if (event.key === "Escape") leaveField();
};
byId("refused").onclick = () => (reason.value.trim() ? onDecide([], reason.value) : reason.focus());
byId("refuse").onclick = askForReason;
byId("confirm").onclick = confirmChosen;
byId("several").onclick = toggleMultiple;

// Return the shortcuts for this row, in the form that intent.js describes.
export function keys() {
  const digits = card.suggestions.slice(0, 9).map((category, at) => {
    const choose = () => toggle(category, TYPING_GAP_MS + 100);
    return [
      at + 1,
      category.id === NO_CODE
        ? { later: askForReason }
        : { now: choose, within: isMultiple ? TICK_GAP_MS : TYPING_GAP_MS },
    ];
  });
  return {
    ...Object.fromEntries(digits),
    ...finder.keys,
    n: { later: () => note.focus() },
    c: { later: askForReason },
    m: { now: toggleMultiple, within: TICK_GAP_MS },
    Enter: () => {
      // A stray Enter must not confirm labels that were there already.
      if (draft()) confirmChosen();
    },
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
  };
}
