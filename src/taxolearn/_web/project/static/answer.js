// One row on the desk, and the ways to give it labels.

import { button, byId, fill, isComposing, make, titled, titles } from "./dom.js";
import * as finder from "./finder.js";
import { ALONE } from "./intent.js";
import { session } from "./server.js";

const LONG = 240;  // characters of a text that gets smaller type
const BETWEEN_TICKS = 250;  // milliseconds. Digits that come faster are a code
const NO_CODE = "cannot be coded";
const note = byId("note"), reason = byId("reason");

let card, done, chosen, isTouched, several, wantsSeveral;

// What the person has entered and not yet saved, if anything.
export const draft = () => (card && (isTouched || note.value !== card.note) ? { chosen, note: note.value } : null);

// `ondone` gets the categories, the note, and for how long to hold them back. `earlier` is a draft to go on from.
export function present(next, ondone, earlier) {
  [card, done, isTouched] = [next, ondone, Boolean(earlier)];
  chosen = (earlier?.chosen ?? card.decided).filter((category) => category.id !== NO_CODE);
  note.value = earlier?.note ?? card.note;
  const inputs = Object.entries(card.inputs);
  fill("inputs", inputs.map(([name, text]) => [
    inputs.length > 1 && make("small", name),
    Object.assign(make(text.length > LONG ? "p.long" : "p", text || "(empty)"), { dir: "auto" }),
  ]));
  const others = [["id", card.id], ["batch", card.batch], ...Object.entries(card.others).filter(([, text]) => text)];
  fill("others", others.map(([name, text]) => make("div", make("dt", name), make("dd", text))));
  Object.assign(byId("remark"), { textContent: card.remark, hidden: !card.remark });
  fill("current", card.decided.length > 0 && ["Coded now as ", titles(card.decided), make("small", ` · ${card.coder}`)]);
  // A ruling between sets of labels takes a whole set at once.
  const sets = card.sides.some((side) => side.length > 1) ? card.sides : [];
  fill("sides", sets.map((side) => button("small", () => (side[0].id === NO_CODE ? refuse() : done(side, note.value)), "Rule for ", titles(side))));
  byId("shuffled").hidden = !["audit", "adjudicate"].includes(card.reason);
  fill("suggestions", card.suggestions.map((category, at) => finder.option(category, () => toggle(category), at < 9 && `${at + 1}`)));
  const nearest = card.neighbours.map(({ text, labels }) =>
    make("li", make("bdi", text), labels.map((category) => button("plain", () => add(category), titled(category)))));
  fill("nearest", nearest.length ? nearest : make("li.quiet", "No decided row shares a word with this one."));
  finder.reset(card, { onPick: add, onClose: leaveField });
  several = chosen.length > 1 || (wantsSeveral ?? session.about.several);
  showChosen();
  leaveField();
  scrollTo(0, 0);
}

const isChosen = (category) => chosen.some((each) => each.id === category.id);

function add(category, hold) {
  if (category.id === NO_CODE) return refuse();
  if (!several) return done([category], note.value, hold);
  tick(isChosen(category) ? chosen : [...chosen, category]);
}

// Returns a function that takes it back.
function toggle(category, hold) {
  if (!several || category.id === NO_CODE) return add(category, hold);
  const before = chosen;
  tick(isChosen(category) ? chosen.filter((each) => each.id !== category.id) : [...chosen, category]);
  return () => tick(before);
}

function tick(categories) {
  [chosen, isTouched] = [categories, true];
  showChosen();
  finder.close();
  leaveField();
}

function switchSeveral() {
  wantsSeveral = several = !several;
  showChosen();
  return switchSeveral;
}

function showChosen() {
  const chips = chosen.map((category) => button("small", () => toggle(category), titled(category), " ×"));
  fill("chosen", several && chips);
  byId("several").ariaPressed = several;
  Object.assign(byId("confirm"), { hidden: !several, disabled: !chosen.length });
  byId("suggestions").querySelectorAll(".pick").forEach((pick, at) => {
    pick.ariaPressed = several ? isChosen(card.suggestions[at]) : null;
  });
}

function confirm() {
  if (several && chosen.length) done(chosen, note.value);
}

// The reason is asked for under the text, so that a phone's keyboard leaves both in view.
function refuse() {
  byId("refusing").hidden = false;
  reason.value = note.value;
  scrollTo(0, 0);
  reason.focus({ preventScroll: true });
}

function leaveField() {
  byId("refusing").hidden = true;
  byId("row").focus({ preventScroll: true });
}

function move(step) {
  const options = [...byId(finder.isOpen() ? "found" : "suggestions").querySelectorAll(".pick, .step")];
  const at = options.indexOf(document.activeElement);
  options.at(at < 0 ? Math.min(step, 0) : (at + step) % options.length)?.focus();
}

note.onkeydown = (event) => {
  if (!isComposing(event) && ["Enter", "Escape"].includes(event.key)) leaveField();
};
reason.onkeydown = (event) => {
  if (isComposing(event)) return;
  if (event.key === "Enter") byId("refused").click();
  else if (event.key === "Escape") leaveField();
};
byId("refused").onclick = () => (reason.value.trim() ? done([], reason.value) : reason.focus());
byId("refuse").onclick = refuse;
byId("confirm").onclick = confirm;
byId("several").onclick = switchSeveral;

export function keys() {
  const digits = card.suggestions.slice(0, 9).map((category, at) => {
    const choose = () => toggle(category, ALONE + 100);
    return [at + 1, category.id === NO_CODE ? { later: refuse } : { now: choose, within: several ? BETWEEN_TICKS : ALONE }];
  });
  return {
    ...Object.fromEntries(digits),
    ...finder.keys,
    n: { later: () => note.focus() },
    c: { later: refuse },
    m: { now: switchSeveral, within: BETWEEN_TICKS },
    Enter: () => draft() && confirm(),  // a stray one must not confirm labels that were there already
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
  };
}
