// Finding a category: the search, the walk through the taxonomy, and how a category is shown.

import { button, byId, fill, isComposing, make, nothing, titled } from "./dom.js";
import { get } from "./server.js";

const PAGE = 20, PAGE_OF_CHILDREN = 200;
const search = byId("search"), list = byId("found");

let card, onPick, onClose;
let view;  // what the list is to show: a `query`, or the children `under` a category, with the `found` so far

export const isOpen = () => Boolean(view);

export function reset(next, handlers) {
  [card, { onPick, onClose }] = [next, handlers];
  close();
}

export function close() {
  [view, search.value, search.readOnly] = [null, "", false];
  show();
}

export function type(text) {
  if (search.readOnly) return;
  search.focus();
  search.value += text;
  search.oninput();
}

// Its name chooses it. Its place and its definition are beside that, so that reading never decides.
export function option(category, onclick, key) {
  const { id, above, path, description, found_by: foundBy, is_leaf: isLeaf, is_related: isRelated } = category;
  const pick = button("pick", onclick, key && make("kbd", key), make("span",
    titled(category), !isLeaf && [" ", make("span.tag", "has subcategories")], isRelated && [" ", make("span.tag", "related")],
    foundBy && make("small", "“", make("bdi", foundBy), "”")));
  const places = [...above.map((each, at) => [each, path[at]]), ...(isLeaf ? [] : [[id, "subcategories"]])];
  const crumbs = places.map(([each, name], at) => [at > 0 && " › ", button("crumb", () => walk(each), name)]);
  const toggle = button("plain.more", () => expand(toggle.ariaExpanded !== "true"), "More");
  const expand = (isWhole) => {
    [toggle.ariaExpanded, toggle.textContent] = [isWhole, isWhole ? "Less" : "More"];
    item.classList.toggle("whole", isWhole);
  };
  const summary = make("div.summary", make("small", [...new Set(path)].join(" › ")), description && make("small.definition", description));
  const details = make("div.details", make("small", crumbs), description && Object.assign(make("p", description), { dir: "auto" }));
  const item = make("div.option", pick, (places.length > 0 || description) && [toggle, summary, details]);
  Object.assign(toggle, { ariaExpanded: false, ariaLabel: `More about ${id}` });
  summary.onclick = () => expand(true);
  pick.onkeydown = (event) => {
    if (event.key === "ArrowRight") expand(toggle.ariaExpanded !== "true");
    else if (event.key === "ArrowLeft") walk((view?.under === above.at(-1) ? above.at(-2) : above.at(-1)) ?? null);
  };
  return item;
}

// `under` is a category's id, or null for the top.
export async function walk(under) {
  search.value = "";
  const own = await load({ under });
  if (own === view) (list.querySelector(".crumbs") ?? search).focus();
}

async function load(asked) {
  const own = (view = { found: [], ...asked, isLoading: true });
  const n = "query" in own ? PAGE : PAGE_OF_CHILDREN;
  list.ariaBusy = true;
  const { query, under } = own, { id, batch } = card;
  own.loaded = get(query ? "categories" : "subcategories", { query, under, id, batch, n: n + 1, skip: own.found.length }, { quick: true }).then(
    ({ found, parent }) => Object.assign(own, { parent, found: [...own.found, ...found.slice(0, n)], hasMore: found.length > n }),
    (error) => Object.assign(own, { fault: error.message, found: [] }),
  );
  await own.loaded;
  own.isLoading = false;
  if (own === view) show();
  return own;
}

function pick(category, isDeliberate) {
  if (category.is_leaf || isDeliberate) onPick(category);
  else walk(category.id);
}

function show() {
  [list.hidden, byId("suggestions").hidden, list.ariaBusy] = [!view, Boolean(view), false];
  byId("browse").textContent = view ? "Close" : "Browse";
  if (!view) return fill("found");
  const { found, parent, fault, hasMore } = view, isSearch = "query" in view;
  const more = async () => {
    await load({ ...view, fault: "" });
    list.querySelectorAll(".pick")[found.length]?.focus();
  };
  list.classList.toggle("searched", isSearch);
  fill("found",
    !isSearch && !fault && heading(parent),
    found.map((category) => option(category, (event) => pick(category, event.shiftKey))),
    fault ? make("p.notice.bad", `The search failed. ${fault}`) : !found.length && nothing("No category fits these words. Try another word, or browse."),
    hasMore && button("plain.step", more, "There are more. Show them"));
}

function heading(parent) {
  const places = parent ? parent.above.map((id, at) => [id, parent.path[at]]) : [];
  const crumbs = [[null, "All categories"], ...places].map(([id, name], at) => [at > 0 && " › ", button("crumb", () => walk(id), name)]);
  const onkeydown = (event) => event.key === "ArrowLeft" && parent && walk(parent.above.at(-1) ?? null);
  return Object.assign(make("div.crumbs", make("small", crumbs),
    parent && make("div.strip", make("b", titled(parent)), button("small", () => pick(parent, true), `Use ${parent.id} itself`)),
    parent?.description && make("details", make("summary", "Definition"), make("p", parent.description))), { tabIndex: -1, onkeydown });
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
    if (!view) walk(null);
    else if (!view.isLoading) list.querySelector(".pick, .step")?.focus();
  } else if (event.key === "Enter" && view?.query && !event.repeat && !search.readOnly) {
    event.preventDefault();
    // A quick typist is ahead of the answer. What they type meanwhile is meant for a row that they have not seen.
    const own = view;
    search.readOnly = true;
    await own.loaded;
    search.readOnly = false;
    if (own === view && own.found.length) pick(own.found[0], event.shiftKey);
  }
};

byId("browse").onclick = () => (view ? leave() : walk(null));

export const keys = { "/": () => search.select(), Escape: leave };
