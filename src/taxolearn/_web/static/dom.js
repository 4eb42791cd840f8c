// Building the page. Strings become text nodes, so nothing from a user or a taxonomy is ever read as markup.

export const byId = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");
export const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;

// `kind` is a tag with its classes, as in "p.quiet". Children that are false or empty are left out.
export function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function fill(id, ...children) {
  byId(id).replaceChildren(...children.flat().filter(Boolean));
}

export function button(kind, onclick, ...children) {
  return Object.assign(make(`button.${kind}`, ...children), { type: "button", onclick });
}

export function table(headings, rows) {
  const line = (tag, cells) => make("tr", cells.map((cell) => make(tag, cell)));
  return make("table", make("thead", line("th", headings)), make("tbody", rows.map((row) => line("td", row))));
}

export function titled(category) {
  return make("span", make("bdi.code", category.id), category.name && ` ${category.name}`);
}

export function titles(categories) {
  return make("span", categories.flatMap((category, at) => [at > 0 && ", ", titled(category)]));
}

export function offer(select, options) {
  const chosen = [...select.selectedOptions].map((option) => option.value);
  if (JSON.stringify([...select.options].map((option) => [option.value, option.text])) === JSON.stringify(options)) return;
  select.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, chosen.includes(value))));
}

export function complain(message) {
  if (byId("fault").textContent !== message) byId("fault").textContent = message;
  byId("fault").hidden = !message;
}

// For what a click or a key starts: a failure is shown, and a success clears the last one.
export function shown(work) {
  return async (...values) => {
    try {
      await work(...values);
      complain("");
    } catch (error) {
      if (error.status === undefined) throw error;
      complain(error.message);
    }
  };
}
