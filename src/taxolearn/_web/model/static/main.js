// The page on which to try a model.

import { button, byId, make } from "./dom.js";
import { fetched, PATIENCE } from "./http.js";

const ACTIONS = { accept: "Accept", parent: "Accept only a broader category", review: "Needs review" };
const POLL = 3000;  // milliseconds
const within = new Map();  // the categories that answers are kept under, by id
let model, timer, latest = 0;

async function call(route, json) {
  const token = byId("token").value.trim();
  try {
    const answer = await fetched(route, { token, json, signal: AbortSignal.timeout(PATIENCE) });
    byId("login").hidden = true;
    return answer;
  } catch (error) {
    if (error.status !== 401) throw error;
    byId("login").hidden = false;
    throw new Error(token ? "That token is wrong." : "This server needs a token.");
  }
}

function report(error) {
  byId("error").replaceChildren(error?.message ?? "", byId("login").hidden ? button("retry", ask, "Try again") : "");
  byId("error").hidden = !error;
}

const title = ({ id, name }) => make("span", make("bdi", name || id), " ", make("small", name && id ? id : ""));

function suggestionRow(suggestion) {
  const path = suggestion.path.slice(0, -1).map((step) => step.name || step.id).join(" › ");
  const confidence = make("b", `${(100 * suggestion.confidence).toFixed(1)}%`);
  return make("div.row", confidence, title(suggestion), make("small", path));
}

function exampleRow(example) {
  const similarity = make("span.similarity", `${Math.round(100 * example.similarity)}% alike`);
  return make("div.row", similarity, make("q", make("bdi", example.text)), make("small", title(example)));
}

function stepRow(step) {
  const strongest = Object.entries(step.contributions).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, 10);
  const words = strongest.filter(([, amount]) => Math.abs(amount) >= 0.005).sort((a, b) => b[1] - a[1]).map(([word, amount]) =>
    make(amount > 0 ? "span.word.for" : "span.word.against", make("bdi", word), ` ${amount > 0 ? "+" : ""}${amount.toFixed(2)}`));
  return make("div.row", title({ id: step.node, name: step.name }), make("div", ...words));
}

function show(answer, explanation) {
  const decision = answer?.decision;
  const parts = {
    decision: decision && [
      make(`span.action.${decision.action}`, ACTIONS[decision.action]),
      decision.action === "review" ? "" : suggestionRow(decision),
      make("div", make("small", answer.promise.statement)),
    ],
    labels: answer?.labels?.map((label) => make("div.row", title(label))),
    suggestions: answer?.suggestions.map(suggestionRow),
    examples: answer?.examples?.map(exampleRow),
    // Within a branch, the first suggestion may not be the answer that was explained.
    steps: explanation && explanation.answer.id === answer.suggestions[0]?.id ? explanation.steps.map(stepRow) : [],
  };
  for (const [id, children] of Object.entries(parts)) {
    byId(id).replaceChildren(...(children ?? []));
    byId(id).parentElement.hidden = !children?.length;
  }
}

async function answers() {
  await follow();
  const values = [...document.querySelectorAll("textarea")].map((field) => field.value);
  if (!values.join("").trim()) return [];
  const input = model.matrix_width ? values[0].trim().split(/[\s,]+/).map(Number) : values;
  const options = {
    precision: model.calibrated ? Number(byId("precision").value) : null,
    within: within.size ? [...within.keys()] : null,
    examples: model.has_examples ? 4 : 0,
  };
  // Not every method can explain itself, and its suggestions are still worth showing.
  return Promise.all([call("predict", { input, ...options }), call("explain", { input }).catch(() => null)]);
}

function setBusy(busy) {
  byId("results").ariaBusy = busy;
  byId("status").textContent = busy ? "Working…" : "";
}

// The last answer fades at once, and goes if the next is slow.
function ask() {
  const turn = ++latest;
  setBusy(true);
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const slow = setTimeout(() => turn === latest && show(), 700);
    const [found, error] = await answers().then((found) => [found], (error) => [[], error]);
    clearTimeout(slow);
    if (turn !== latest) return;
    show(...found);
    report(error);
    setBusy(false);
  }, 150);
}

function showWithin() {
  byId("within").replaceChildren(...[...within.values()].map(({ id, name }) => button("chip", () => {
    within.delete(id);
    showWithin();
    ask();
  }, `Only within ${name || id} ✕`)));
}

function treeLine(category) {
  if (!category.n_children) return make("div.leaf", title(category));
  const keep = button("keep", (event) => {
    event.preventDefault();
    within.set(category.id, category);
    showWithin();
    ask();
  }, "Only here");
  const line = make("details", make("summary", keep, title(category)));
  line.ontoggle = () => {
    if (!line.open) line.querySelector(":scope > .error:nth-child(2)")?.remove();
    else if (line.children.length === 1) list(line, category.id);
  };
  return line;
}

async function list(parent, node, offset = 0) {
  const place = parent.appendChild(make("div", make("small", "Loading…")));
  const again = (from) => (event) => {
    event.target.closest("div").remove();
    list(parent, node, from);
  };
  try {
    const page = await call(`taxonomy?${new URLSearchParams({ offset, ...(node && { node }) })}`);
    const shown = offset + page.children.length, left = page.n_children - shown;
    const more = left > 0 ? [make("div", button("more", again(shown), `Show more (${left} left)`))] : [];
    place.replaceWith(...page.children.map(treeLine), ...more);
  } catch (error) {
    place.replaceWith(make("div.error", error.message, button("retry", again(offset), "Try again")));
  }
}

// Lay the page out for the model in service, if it is not the one that the page knows.
async function follow() {
  const now = await call("model");
  if (JSON.stringify(now) === JSON.stringify(model)) return false;
  model = now;
  byId("about").textContent = `${model.n_labels.toLocaleString("en")} categories`;
  const names = model.matrix_width ? [`${model.matrix_width} numbers, with commas between them`] : model.columns;
  const typed = new Map([...document.querySelectorAll("textarea")].map((field) => [field.name, field.value]));
  if (JSON.stringify(names) !== JSON.stringify([...typed.keys()])) {
    const field = (name) => Object.assign(make("textarea"), { name, value: typed.get(name) ?? "", rows: names.length > 1 ? 1 : 3, dir: "auto" });
    byId("fields").replaceChildren(...names.map((name) => make("label", name, field(name))));
    document.querySelector("main").hidden = false;
    document.querySelector("textarea").focus();
  }
  byId("target").hidden = !model.calibrated;
  byId("tree").replaceChildren();
  list(byId("tree"));
  await Promise.all([...within.keys()].map((node) => call(`taxonomy?${new URLSearchParams({ node })}`).catch(() => within.delete(node))));
  showWithin();
  return true;
}

byId("question").oninput = ask;
byId("login").onsubmit = (event) => {
  event.preventDefault();
  ask();
};
setInterval(() => model && !document.hidden && follow().then((changed) => changed && ask(), () => {}), POLL);
ask();
