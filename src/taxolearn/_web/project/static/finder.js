// Finding a category: the search, the walk through the taxonomy, and how a category is shown.

import { button, byId, categoryTitle, fill, isComposing, make, quietText } from "./dom.js";
import { get } from "./server.js";

const PAGE = 20;
const PAGE_OF_CHILDREN = 200;
const search = byId("search");
const list = byId("found");

let card;
let onPick;
let onClose;
let view; // what the list is to show: a `query`, or the children `under` a category, with the `found` so far

export const isOpen = () => Boolean(view);

export function reset(next, handlers) {
  card = next;
  onPick = handlers.onPick;
  onClose = handlers.onClose;
  close();
}

export function close() {
  view = null;
  search.value = "";
  search.readOnly = false;
  show();
}

// Add typed characters to the search.
export function type(text) {
  if (search.readOnly) return;
  search.focus();
  search.value += text;
  search.oninput();
}

// Show a category as a choice, with its shortcut `key` if it has one.
// Only its name chooses it. Its place and its definition are beside that, so that reading never decides.
export function option(category, onclick, key) {
  const {
    id,
    above,
    path,
    description,
    found_by: foundBy,
    is_leaf: isLeaf,
    is_related: isRelated,
  } = category;
  const pick = button(
    "pick",
    onclick,
    key && make("kbd", key),
    make(
      "span",
      categoryTitle(category),
      !isLeaf && [" ", make("span.tag", "has subcategories")],
      isRelated && [" ", make("span.tag", "related")],
      foundBy && make("small", "“", make("bdi", foundBy), "”"),
    ),
  );
  const places = [...above.map((each, at) => [each, path[at]]), ...(isLeaf ? [] : [[id, "subcategories"]])];
  const crumbs = places.map(([each, name], at) => [
    at > 0 && " › ",
    button("crumb", () => browse(each), name),
  ]);
  const toggle = button("plain.more", () => expand(toggle.ariaExpanded !== "true"), "More");
  const expand = (isWhole) => {
    toggle.ariaExpanded = isWhole;
    toggle.textContent = isWhole ? "Less" : "More";
    item.classList.toggle("whole", isWhole);
  };
  const summary = make(
    "div.summary",
    make("small", [...new Set(path)].join(" › ")),
    description && make("small.definition", description),
  );
  const details = make(
    "div.details",
    make("small", crumbs),
    description && Object.assign(make("p", description), { dir: "auto" }),
  );
  const item = make("div.option", pick, (places.length > 0 || description) && [toggle, summary, details]);
  Object.assign(toggle, { ariaExpanded: false, ariaLabel: `More about ${id}` });
  summary.onclick = () => expand(true);
  pick.onkeydown = (event) => {
    if (event.key === "ArrowRight") expand(toggle.ariaExpanded !== "true");
    else if (event.key === "ArrowLeft")
      browse((view?.under === above.at(-1) ? above.at(-2) : above.at(-1)) ?? null);
  };
  return item;
}

// List a category's children. `under` is its id, or null for the top.
export async function browse(under) {
  search.value = "";
  const own = await load({ under });
  if (own === view) (list.querySelector(".crumbs") ?? search).focus();
}

// Fetch the next page of a view, and show it unless another has been asked for since.
async function load(asked) {
  const own = { found: [], ...asked, isLoading: true };
  view = own;
  const n = "query" in own ? PAGE : PAGE_OF_CHILDREN;
  list.ariaBusy = true;
  const { query, under } = own;
  const { id, batch } = card;
  own.loaded = get(
    query ? "categories" : "subcategories",
    { query, under, id, batch, n: n + 1, skip: own.found.length },
    { quick: true },
  ).then(
    ({ found, parent }) =>
      Object.assign(own, { parent, found: [...own.found, ...found.slice(0, n)], hasMore: found.length > n }),
    (error) => Object.assign(own, { fault: error.message, found: [] }),
  );
  await own.loaded;
  own.isLoading = false;
  if (own === view) show();
  return own;
}

// Choose a category. One with subcategories is opened instead, unless the person insists.
function pick(category, isDeliberate) {
  if (category.is_leaf || isDeliberate) onPick(category);
  else browse(category.id);
}

function show() {
  list.hidden = !view;
  list.ariaBusy = false;
  byId("suggestions").hidden = Boolean(view);
  byId("browse").textContent = view ? "Close" : "Browse";
  if (!view) return fill("found");
  const { found, parent, fault, hasMore } = view;
  const isSearch = "query" in view;
  const more = async () => {
    await load({ ...view, fault: "" });
    list.querySelectorAll(".pick")[found.length]?.focus();
  };
  list.classList.toggle("searched", isSearch);
  fill(
    "found",
    !isSearch && !fault && heading(parent),
    found.map((category) => option(category, (event) => pick(category, event.shiftKey))),
    fault
      ? make("p.notice.bad", `The search failed. ${fault}`)
      : !found.length && quietText("No category fits these words. Try another word, or browse."),
    hasMore && button("plain.step", more, "There are more. Show them"),
  );
}

function heading(parent) {
  const places = parent ? parent.above.map((id, at) => [id, parent.path[at]]) : [];
  const crumbs = [[null, "All categories"], ...places].map(([id, name], at) => [
    at > 0 && " › ",
    button("crumb", () => browse(id), name),
  ]);
  const onkeydown = (event) => {
    if (event.key === "ArrowLeft" && parent) browse(parent.above.at(-1) ?? null);
  };
  return Object.assign(
    make(
      "div.crumbs",
      make("small", crumbs),
      parent &&
        make(
          "div.strip",
          make("b", categoryTitle(parent)),
          button("small", () => pick(parent, true), `Use ${parent.id} itself`),
        ),
      parent?.description && make("details", make("summary", "Definition"), make("p", parent.description)),
    ),
    { tabIndex: -1, onkeydown },
  );
}

function leave() {
  close();
  onClose();
}

search.oninput = () => (search.value.trim() ? load({ query: search.value }) : close());

search.onkeydown = async (event) => {
  if (isComposing(event)) return;
  if (event.key === "Escape") leave();
  else if (event.key === "ArrowDown") {
    event.preventDefault();
    if (!view) browse(null);
    else if (!view.isLoading) list.querySelector(".pick, .step")?.focus();
  } else if (event.key === "Enter" && view?.query && !event.repeat && !search.readOnly) {
    event.preventDefault();
    // A quick typist is ahead of the answer. What they type meanwhile is meant for an unseen row.
    const own = view;
    search.readOnly = true;
    await own.loaded;
    search.readOnly = false;
    if (own === view && own.found.length) pick(own.found[0], event.shiftKey);
  }
};

byId("browse").onclick = () => (view ? leave() : browse(null));

export const keys = { "/": () => search.select(), Escape: leave };
