// The page on which to try a model.

import { button, byId, count, fill, make, percent } from "./dom.js";
import { fetchBody, TIMEOUT_MS } from "./http.js";

const ACTIONS = { accept: "Accept", parent: "Accept only a broader category", review: "Needs review" };
const POLL_MS = 3000; // milliseconds
let model;
let within; // the category that answers are kept under, if any
let token = "";
let timer;
let latest = 0; // counts the questions, so that an outdated answer is dropped

// Call the server, and show the sign-in form if it wants a token.
// Only a call with the present token may show or hide the form, since an older one can end later.
async function call(route, json) {
  const used = token;
  try {
    const answer = await fetchBody(route, { token: used, json, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (used === token) byId("login").hidden = true;
    return answer;
  } catch (error) {
    if (error.status !== 401) throw error;
    if (used === token && byId("login").hidden) {
      byId("login").hidden = false;
      byId("token").focus();
      byId("token").select();
    }
    throw Object.assign(new Error(used ? "That token is wrong." : "This server needs a token."), {
      status: 401,
    });
  }
}

const get = (route, query) => call(`${route}?${new URLSearchParams(query)}`);

function showError(error) {
  const canRetry = error && byId("login").hidden && !error.isTyping;
  fill("error", error?.message, canRetry && button("retry", askModel, "Try again"));
  byId("error").hidden = !error;
}

function notify(...sentences) {
  byId("notice").textContent = sentences.filter(Boolean).join(" ");
  byId("notice").hidden = !byId("notice").textContent;
}

const pathAbove = (category) =>
  category.path
    .slice(0, -1)
    .map((step) => step.name || step.id)
    .join(" › ");
const title = ({ id, name }) =>
  make("span", make("bdi", name || id), " ", make("small", name && id ? id : ""));

function suggestionRow(suggestion) {
  return make(
    "div.row",
    make("b", percent(suggestion.confidence)),
    title(suggestion),
    make("small", pathAbove(suggestion)),
  );
}

function exampleRow(example) {
  const similarity = make("span.similarity", `${Math.round(100 * example.similarity)}% alike`);
  return make("div.row", similarity, make("q", make("bdi", example.text)), make("small", title(example)));
}

// Show one step of an explanation, with the ten words that weigh most.
function stepRow(step) {
  const strongest = Object.entries(step.contributions)
    .sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]))
    .slice(0, 10);
  const words = strongest
    .filter(([, amount]) => Math.abs(amount) >= 0.005)
    .sort((a, b) => b[1] - a[1])
    .map(([word, amount]) =>
      make(
        amount > 0 ? "span.word.for" : "span.word.against",
        make("bdi", word),
        ` ${amount > 0 ? "+" : ""}${amount.toFixed(2)}`,
      ),
    );
  return make("div.row", title({ id: step.node, name: step.name }), make("div", ...words));
}

function showPart(id, children) {
  fill(id, children ?? []);
  byId(id).parentElement.hidden = !children?.length;
}

function showAnswer(answer) {
  const decision = answer?.decision;
  showPart(
    "decision",
    decision && [
      make(`span.action.${decision.action}`, ACTIONS[decision.action]),
      decision.action !== "review" && suggestionRow(decision),
      answer.source !== "model" &&
        make("div", `By one of the project’s ${answer.source === "rule" ? "rules" : "matches"}.`),
      make("div", make("small", answer.promise.statement)),
    ],
  );
  showPart(
    "labels",
    answer?.labels?.map((label) => make("div.row", title(label))),
  );
  showPart("suggestions", answer?.suggestions.map(suggestionRow));
  showPart("examples", answer?.examples?.map(exampleRow));
  showPart("steps");
}

const fields = () => [...document.querySelectorAll("textarea")];
const inputError = (message) => Object.assign(new Error(message), { isTyping: true });

// Parse a typed row of numbers, for a model of a matrix.
function parseNumbers(text) {
  const parts = text.split(/[\s,;]+/).filter(Boolean);
  const wrong = parts.find((part) => !(Math.abs(part) < 1e38));
  if (wrong) throw inputError(`“${wrong}” is not a number that the model can read.`);
  if (parts.length !== model.matrix_width)
    throw inputError(
      `The model reads ${count(model.matrix_width)} numbers, and there are ${count(parts.length)}.`,
    );
  return parts.map(Number);
}

// Fetch the answer to what is typed now. `turn` is the number of this question.
async function fetchAnswer(turn) {
  await syncWithModel();
  const values = fields().map((field) => field.value);
  if (!values.join("").trim()) return;
  const input = model.matrix_width ? parseNumbers(values[0]) : values;
  const answer = await call("predict", {
    input,
    precision: model.calibrated ? Number(byId("precision").value) : null,
    within: within?.id ?? null,
    examples: model.has_examples ? 4 : 0,
    ignore_drift: true, // half-typed texts must not count against the server's real work
  }).catch((error) => {
    const [, column, cell] =
      /^The column (.+) holds numbers, but row 0 \(from 0\) has (.+)\. Correct/s.exec(error.message) ?? [];
    throw column ? inputError(`${cell} is not a number. Correct ${column}, or leave it empty.`) : error;
  });
  // The suggestions do not wait for this, and not every method can explain itself.
  call("explain", { input }).then(
    (explanation) => {
      // Within a branch, the first suggestion may not be the answer that was explained.
      if (turn === latest && explanation.answer.id === answer.suggestions[0]?.id)
        showPart("steps", explanation.steps.map(stepRow));
    },
    () => {},
  );
  return answer;
}

function setBusy(busy) {
  byId("results").ariaBusy = busy;
  byId("status").textContent = busy ? "Working…" : "";
}

// Ask the model once the typing pauses. The last answer fades at once, and goes if the next is slow.
function askModel() {
  const turn = ++latest;
  setBusy(true);
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const slow = setTimeout(() => {
      if (turn === latest) showAnswer();
    }, 700);
    const [answer, error] = await fetchAnswer(turn).then(
      (answer) => [answer],
      (error) => [undefined, error],
    );
    clearTimeout(slow);
    if (turn !== latest) return;
    showAnswer(answer);
    showError(error);
    setBusy(false);
  }, 150);
}

// Keep answers under this category, or without one, lift the restriction.
function restrict(category) {
  within = category;
  const lift = () => {
    restrict();
    askModel();
  };
  fill("within", within && button("chip", lift, `Only within ${within.name || within.id} ✕`));
  for (const keep of document.querySelectorAll("#tree .keep")) keep.ariaPressed = keep.value === within?.id;
}

function treeLine(category) {
  const heading = [title(category), category.path && make("small.path", pathAbove(category))];
  if (!category.n_children) return make("div.leaf", heading);
  const keep =
    category.n_labels > 0 &&
    button(
      "keep",
      (event) => {
        event.preventDefault();
        restrict(category.id === within?.id ? undefined : category);
        byId("question").scrollIntoView({ block: "nearest", behavior: "smooth" }); // on a phone it is far above
        askModel();
      },
      "Only here",
    );
  if (keep) Object.assign(keep, { value: category.id, ariaPressed: category.id === within?.id });
  const line = make("details", make("summary", keep, heading));
  line.ontoggle = () => {
    if (!line.open) line.querySelector(":scope > .error:nth-child(2)")?.remove();
    else if (line.children.length === 1) appendChildren(line, category.id);
  };
  return line;
}

// Append the lines that `lines()` fetches, or an error with a button to try again.
// What arrives for a place that has left the page meanwhile goes nowhere.
async function appendFetched(parent, lines) {
  const place = parent.appendChild(make("div", make("small", "Loading…")));
  try {
    place.replaceWith(...(await lines()));
  } catch (error) {
    const retry = () => {
      failure.remove();
      appendFetched(parent, lines);
    };
    const failure = make("div.error", error.message, button("retry", retry, "Try again"));
    place.replaceWith(failure);
  }
}

// Append a page of a category's children, or of the roots.
function appendChildren(parent, node, offset = 0) {
  appendFetched(parent, async () => {
    const page = await get("taxonomy", { offset, ...(node && { node }) });
    const shown = offset + page.children.length;
    const left = page.n_children - shown;
    const showMore = () => {
      more.remove();
      appendChildren(parent, node, shown);
    };
    const more = make("div", button("more", showMore, `Show more (${count(left)} left)`));
    return [...page.children.map(treeLine), left > 0 ? more : ""];
  });
}

function showTree() {
  const query = byId("find").value.trim();
  fill("tree");
  if (!query) return appendChildren(byId("tree"));
  appendFetched(byId("tree"), async () => {
    const { categories } = await get("taxonomy/search", { query });
    return categories.length ? categories.map(treeLine) : [make("small", "No category matches.")];
  });
}

// Make a field for each of the model's columns, and return the typed texts that found no field.
// What was typed stays, under its column's name or else in the next free field.
function layOutFields() {
  const names = model.matrix_width
    ? [`${model.matrix_width} numbers, with commas between them`]
    : model.columns;
  const typed = new Map(fields().map((field) => [field.name, field.value]));
  if (JSON.stringify(names) === JSON.stringify([...typed.keys()])) return [];
  const leftOver = [...typed].filter(([name, text]) => text && !names.includes(name)).map(([, text]) => text);
  fill(
    "fields",
    names.map((name) => {
      const value = typed.get(name) || leftOver.shift() || "";
      return make(
        "label",
        name,
        Object.assign(make("textarea"), { name, value, rows: names.length > 1 ? 1 : 3, dir: "auto" }),
      );
    }),
  );
  document.querySelector("main").hidden = false;
  fields()[0].focus();
  return leftOver;
}

// Keep `within` if a new model still has labels there. If not, return a sentence that says so.
async function renewRestriction() {
  if (!within) return;
  const { id, name } = within;
  const page = await get("taxonomy", { node: id }).catch((error) => {
    if (error.status !== 422) throw error;
  });
  restrict(page?.n_labels ? page.path.at(-1) : undefined);
  if (!within) return `It has no label under ${name || id}, so answers are no longer kept there.`;
}

// Lay the page out for the model in service, and say whether that is another than the page knew.
async function syncWithModel() {
  const now = await call("model");
  const before = model;
  if (now.model_id === model?.model_id && now.reload_failed === model.reload_failed) return false;
  const isNew = now.model_id !== model?.model_id;
  const dropped = isNew && (await renewRestriction());
  if (model !== before) return false; // another call has done the rest
  model = now;
  byId("about").textContent = `${model.name} (${model.model_id}), ${count(model.n_labels)} categories`;
  byId("target").hidden = !model.calibrated;
  const leftOver = layOutFields();
  if (isNew) showTree();
  notify(
    before && isNew && "A new model is answering now.",
    dropped,
    leftOver.length > 0 && `It has no field for what you had typed: “${leftOver.join("”, “")}”.`,
    model.reload_failed &&
      "The model file was replaced by one that cannot be read, so the earlier model is still answering.",
  );
  return isNew;
}

byId("question").oninput = askModel;
byId("find").oninput = showTree;
byId("login").onsubmit = (event) => {
  event.preventDefault();
  token = byId("token").value.trim();
  if (model) showTree();
  askModel();
};
setInterval(() => {
  if (!model || document.hidden || !byId("login").hidden) return;
  syncWithModel().then(
    (changed) => {
      if (changed) askModel();
    },
    (error) => {
      if (error.status === 401) showError(error);
    },
  );
}, POLL_MS);
askModel();
