// Lines are made only when their branch opens, so that the page stays quick with any taxonomy.
const { roots, nodes } = JSON.parse(byId("branches").textContent);
const tree = byId("tree");
const PAGE = 50;
const collator = new Intl.Collator(undefined, { numeric: true });
const COMPARISONS = [
  (a, b) => collator.compare(a[1] || a[0], b[1] || b[0]),
  (a, b) => a[2] - b[2],
  (a, b) => a[3] / a[2] - b[3] / b[2],
  (a, b) => a[4] / a[2] - b[4] / b[2],
];
const opened = new Set();
let compare = () => 0;

const sorted = (places) => [...places].sort((a, b) => compare(nodes[a], nodes[b]));

function branch([id, name, rows, found, exact, children], depth) {
  const fill = make("i");
  fill.style.width = percent(found / rows);
  const line = make(
    children.length ? "summary.line" : "div.line",
    make("span", make("bdi", name || id), " ", make("bdi.id", name ? id : "")),
    make("span", count(rows)),
    make("span", make("span.bar", fill), make("span.share", percent(found / rows))),
    make("span", percent(exact / rows)),
  );
  line.style.setProperty("--depth", depth);
  if (!children.length) return line;
  const fold = make("details", line);
  fold.ontoggle = () => {
    opened[fold.open ? "add" : "delete"](id);
    if (fold.open && fold.children.length === 1) list(fold, sorted(children), depth + 1);
  };
  fold.open = opened.has(id);
  return fold;
}

function list(parent, places, depth) {
  parent.append(...places.slice(0, PAGE).map((place) => branch(nodes[place], depth)));
  const rest = places.slice(PAGE);
  if (!rest.length) return;
  const more = make("button", `Show more (${rest.length.toLocaleString("en")} left)`);
  more.onclick = () => {
    more.remove();
    list(parent, rest, depth);
  };
  parent.append(more);
}

function show() {
  const wanted = byId("find").value.trim().toLowerCase();
  const matches = (place) => nodes[place].slice(0, 2).join(" ").toLowerCase().includes(wanted);
  const places = wanted ? [...nodes.keys()].filter(matches) : roots;
  tree.replaceChildren(places.length ? "" : make("p.note", "No category with rows matches."));
  list(tree, sorted(places), 0);
}

const headings = [...document.querySelectorAll("#order button")];
headings.forEach((heading, column) => {
  heading.onclick = () => {
    // The first click shows the largest or the worst, and the next one the reverse.
    const direction = -heading.dataset.direction || (column === 1 ? -1 : 1);
    headings.forEach((other) => delete other.dataset.direction);
    heading.dataset.direction = direction;
    compare = (a, b) => direction * COMPARISONS[column](a, b) || b[2] - a[2];
    show();
  };
});
byId("find").oninput = show;
show();
