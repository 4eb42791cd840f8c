// The report's table of categories, which folds, sorts and searches.
// Lines are made only when their branch opens, so that the page stays quick with any taxonomy.

const branches = JSON.parse(byId("branches").textContent);
// `roots` and each node's `children` are positions in `nodes`.
const { roots } = branches;
const nodes = branches.nodes.map(([id, name, rows, found, exact, children]) => ({
  id,
  name,
  rows,
  found,
  exact,
  children,
}));
const tree = byId("tree");
const PAGE = 50;
const collator = new Intl.Collator(undefined, { numeric: true });
// How to sort by each column.
const COMPARISONS = [
  (a, b) => collator.compare(a.name || a.id, b.name || b.id),
  (a, b) => a.rows - b.rows,
  (a, b) => a.found / a.rows - b.found / b.rows,
  (a, b) => a.exact / a.rows - b.exact / b.rows,
];
const opened = new Set();
let compare = () => 0;

const sorted = (positions) => [...positions].sort((a, b) => compare(nodes[a], nodes[b]));

// Make a category's line, which opens to show its children.
function branchLine({ id, name, rows, found, exact, children }, depth) {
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
    if (fold.open) opened.add(id);
    else opened.delete(id);
    if (fold.open && fold.children.length === 1) appendBranches(fold, sorted(children), depth + 1);
  };
  fold.open = opened.has(id);
  return fold;
}

// Append the first page of these categories, and a button for the rest.
function appendBranches(parent, positions, depth) {
  parent.append(...positions.slice(0, PAGE).map((position) => branchLine(nodes[position], depth)));
  const rest = positions.slice(PAGE);
  if (!rest.length) return;
  const more = make("button", `Show more (${rest.length.toLocaleString("en")} left)`);
  more.onclick = () => {
    more.remove();
    appendBranches(parent, rest, depth);
  };
  parent.append(more);
}

function show() {
  const wanted = byId("find").value.trim().toLowerCase();
  const matches = (position) =>
    [nodes[position].id, nodes[position].name].join(" ").toLowerCase().includes(wanted);
  const positions = wanted ? [...nodes.keys()].filter(matches) : roots;
  tree.replaceChildren(positions.length ? "" : make("p.note", "No category with rows matches."));
  appendBranches(tree, sorted(positions), 0);
}

const headings = [...document.querySelectorAll("#order button")];
headings.forEach((heading, column) => {
  heading.onclick = () => {
    // The first click shows the largest or the worst, and the next one the reverse.
    const firstDirection = column === 1 ? -1 : 1;
    const direction = heading.dataset.direction ? -heading.dataset.direction : firstDirection;
    for (const other of headings) delete other.dataset.direction;
    heading.dataset.direction = direction;
    compare = (a, b) => direction * COMPARISONS[column](a, b) || b.rows - a.rows;
    show();
  };
});
byId("find").oninput = show;
show();
