// Building the page. Strings become text nodes, so nothing from a user or a taxonomy is ever read as markup.

export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const quietText = (text) => make("p.quiet", text);
export const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;

// Make an element. `kind` is a tag with its classes, as in "p.quiet".
// Children that are false or empty are left out.
export function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  element.append(...children.flat(3).filter(Boolean));
  return element;
}

// Replace an element's children.
export function fill(id, ...children) {
  byId(id).replaceChildren(...children.flat(3).filter(Boolean));
}

export function button(kind, onclick, ...children) {
  return Object.assign(make(`button.${kind}`, ...children), { type: "button", onclick });
}

export function table(headings, rows) {
  const line = (tag, cells) =>
    make(
      "tr",
      cells.map((cell) => make(tag, cell)),
    );
  const whole = make(
    "table",
    make("thead", line("th", headings)),
    make(
      "tbody",
      rows.map((row) => line("td", row)),
    ),
  );
  return Object.assign(make("div.scroll", whole), { tabIndex: 0 });
}

// Show a category's code and name.
export function categoryTitle(category) {
  return make("span", make("bdi.code", category.id), category.name && ` ${category.name}`);
}

export function categoryTitles(categories) {
  return make(
    "span",
    categories.flatMap((category, at) => [at > 0 && ", ", categoryTitle(category)]),
  );
}

// Set a list's options, given as [value, text], and keep what was selected.
export function setOptions(select, options) {
  const chosen = [...select.selectedOptions].map((option) => option.value);
  if (
    JSON.stringify([...select.options].map((option) => [option.value, option.text])) ===
    JSON.stringify(options)
  )
    return;
  select.replaceChildren(
    ...options.map(([value, text]) => new Option(text, value, false, chosen.includes(value))),
  );
}

// Have the browser download this content.
export function saveFile(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(make("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Whether a key belongs to an input method, as for Japanese.
// Safari ends an input method's text with an Enter that only its code gives away.
export const isComposing = (event) => event.isComposing || event.keyCode === 229;
