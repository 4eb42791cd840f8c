// One row on the desk, and the ways to give it labels.

import { button, byId, fill, make, shown, titled, titles } from "./dom.js";
import { latestGet, session } from "./server.js";

const LONG = 240;  // characters of a text that gets smaller type
const lookUp = latestGet(), search = byId("search"), note = byId("note");

let card, done, chosen = [], found = [], active = 0, searching, several, refusing = false;

// `ondone` gets the categories and the note.
export function present(next, ondone) {
  [card, done, chosen] = [next, ondone, []];
  const inputs = Object.entries(card.inputs);
  fill("inputs", inputs.flatMap(([name, text]) => [
    inputs.length > 1 && make("small", name),
    Object.assign(make(text.length > LONG ? "p.long" : "p", text || "(empty)"), { dir: "auto" }),
  ]));
  const others = [["id", card.id], ["batch", card.batch], ...Object.entries(card.others).filter(([, text]) => text)];
  fill("others", others.map(([name, text]) => make("div", make("dt", name), make("dd", text))));
  Object.assign(byId("remark"), { textContent: card.remark, hidden: !card.remark });
  fill("suggestions", card.suggestions.map((category, at) =>
    button("option", () => choose(category), at < 9 && make("kbd", `${at + 1}`), described(category))));
  const nearest = card.neighbours.map((each) => make("li", make("bdi", each.text), make("small", titles(each.labels))));
  fill("nearest", nearest.length ? nearest : make("li.quiet", "No decided row shares a word with this one."));
  note.value = "";
  setSeveral(several ?? session.about.several);  // only the person changes what the keys do
  leaveField();
  scrollTo(0, 0);
}

function described(category) {
  return make("span",
    titled(category), !category.is_leaf && [" ", make("span.tag", "has subcategories")],
    category.path.length > 0 && make("small", [...new Set(category.path)].join(" › ")),
    category.description && make("small.definition", category.description));
}

function choose(category) {
  if (category.id === "cannot be coded") return refuse();
  if (!several) return done([category], note.value);
  const others = chosen.filter((each) => each.id !== category.id);
  chosen = others.length < chosen.length ? others : [...chosen, category];
  showChosen();
  leaveField();
}

function setSeveral(value) {
  several = value;
  if (!several) chosen = [];
  byId("several").ariaPressed = several;
  showChosen();
}

function showChosen() {
  fill("chosen", chosen.map((category) => button("small", () => choose(category), titled(category), " ×")));
  byId("set").hidden = !several;
  byId("confirm").disabled = !chosen.length;
  card.suggestions.forEach(({ id }, at) => {
    byId("suggestions").children[at].ariaPressed = several ? chosen.some((each) => each.id === id) : null;
  });
}

function confirm() {
  if (chosen.length) done(chosen, note.value);
}

function refuse() {
  if (note.value.trim()) return done([], note.value);
  refusing = true;
  note.placeholder = note.ariaLabel = "Why can it not be coded? Then press Enter";
  note.focus();
}

function leaveField() {
  [search.value, found, refusing] = ["", [], false];
  note.placeholder = note.ariaLabel = "A note";
  showFound();
  byId("row").focus({ preventScroll: true });
}

function showFound() {
  const isOpen = Boolean(search.value.trim());
  const options = found.map((category, at) => Object.assign(make("div.option", described(category)), {
    id: `found-${at}`, role: "option", ariaSelected: at === active, onclick: () => choose(category),
  }));
  fill("found", options.length ? options : make("p.quiet", "No category fits these words."));
  [byId("found").hidden, byId("suggestions").hidden, search.ariaExpanded] = [!isOpen, isOpen, isOpen];
  search.setAttribute("aria-activedescendant", options[active]?.id ?? "");
  options[active]?.scrollIntoView({ block: "nearest" });
}

search.oninput = () => {
  const query = search.value;
  found = [];
  searching = shown(async () => {
    const categories = await lookUp("categories", { query });
    if (!categories || query !== search.value) return;
    [found, active] = [categories, 0];
    showFound();
  })();
};

search.onkeydown = async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing) return;
  if (step && found.length) {
    event.preventDefault();
    active = (active + step + found.length) % found.length;
    showFound();
  } else if (event.key === "Enter") {
    await searching;  // a quick typist is ahead of the answer
    if (found[active]) choose(found[active]);
  } else if (event.key === "Escape") leaveField();
};

note.onkeydown = (event) => {
  if (event.isComposing) return;
  if (event.key === "Enter" && refusing) refuse();
  else if (event.key === "Enter" || event.key === "Escape") leaveField();
};

function move(step) {
  const options = [...byId("suggestions").children], at = options.indexOf(document.activeElement);
  options.at(at < 0 ? Math.min(step, 0) : (at + step) % options.length)?.focus();
}

byId("confirm").onclick = confirm;
byId("refuse").onclick = refuse;
byId("several").onclick = () => setSeveral(!several);

export const keys = {
  ...Object.fromEntries([..."123456789"].map((digit, at) => [digit, () => byId("suggestions").children[at]?.click()])),
  "/": () => search.focus(),
  n: () => note.focus(),
  c: refuse,
  m: () => setSeveral(!several),
  Enter: confirm,
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
};
