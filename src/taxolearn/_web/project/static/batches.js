// The Batches screen: files in, runs, certificates, and files out.

import { button, byId, count, fill, make, offer, shown, table } from "./dom.js";
import { get, post, put } from "./server.js";

const POLL = 500;  // milliseconds
const SOURCES = { person: "by people", match: "by a match", rule: "by a rule", model: "by the model", open: "open" };
const form = byId("adding");

let upload, previewing = 0, timer;

export async function enter() {
  await follow(await get("run"));
}

async function follow(run) {
  clearTimeout(timer);
  byId("progress").hidden = !(byId("run").disabled = run.running);
  if (run.share === null) byId("progress").removeAttribute("value");
  else byId("progress").value = run.share;
  fill("news", run.error && make("p.notice.bad", run.error), run.news.map((line) => make("p.quiet", line)));
  if (!run.running || !byId("batch-list").childElementCount) await list();
  if (run.running) {
    byId("next").textContent = `${run.step}…`;
    timer = setTimeout(shown(enter), POLL);
  }
}

async function list() {
  const status = await get("status");
  byId("next").textContent = status.next;
  fill("batch-list", status.batches.reverse().map(summary));
}

function summary(batch) {
  const parts = Object.entries({ ...batch.sources, open: batch.open }).filter(([, rows]) => rows);
  const bar = make("div.bar", parts.map(([source, rows]) => {
    const part = make(`span.${source}`);
    part.style.flexGrow = rows;
    return part;
  }));
  const queue = Object.entries(batch.queue).filter(([, texts]) => texts).map(([reason, texts]) => `${count(texts)} ${reason}`);
  const link = (text, query) => button("small", shown(() => download({ batch: batch.name, ...query })), text);
  return make("section",
    make("div.strip", make("h2", batch.name), make("span.quiet", `${count(batch.rows)} rows`),
      make(`span.tag.${batch.certificate.state}`, batch.certificate.state)),
    bar,
    make("div.strip.quiet", parts.map(([source, rows]) => make("span", make(`span.swatch.${source}`), `${count(rows)} ${SOURCES[source]}`))),
    make("p", batch.certificate.text, queue.length > 0 && ` Left for people: ${queue.join(", ")}.`),
    batch.drift.map((warning) => make("p.notice", `Drift: ${warning}`)),
    make("div.strip", link("Download Excel", { format: "xlsx" }), link("Download CSV", { format: "csv" }),
      queue.length > 0 && link("Download the queue", { format: "xlsx", queue: true })));
}

async function download(query) {
  const href = URL.createObjectURL(await get("export", query));
  Object.assign(make("a"), { href, download: `${query.batch}${query.queue ? "-queue" : ""}.${query.format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function choices() {
  const given = new FormData(form);
  return { upload, ...Object.fromEntries([...given].filter(([, value]) => value)), text: given.getAll("text") };
}

async function preview() {
  const own = ++previewing;
  byId("add").disabled = true;
  const read = await post("preview", choices());
  if (own !== previewing) return;
  const roles = { [read.id]: "id", [read.label]: "label", ...Object.fromEntries(read.inputs.map((name) => [name, "input"])) };
  const headings = read.columns.map((name) => make("span", name, Object.hasOwn(roles, name) && [" ", make("span.tag", roles[name])]));
  fill("preview", [...table(headings, read.rows).children]);
  fill("reading", make(read.fault ? "span.notice.bad" : "span.quiet", read.fault || read.summary));
  const columns = read.columns.map((name) => [name, name]);
  offer(form.elements.text, columns);
  for (const role of ["label", "id"]) offer(form.elements[role], [["", "Automatic"], ...columns]);
  byId("add").disabled = Boolean(read.fault);
}

byId("choose").onclick = () => byId("file").click();
byId("file").onchange = shown(async ({ target }) => {
  const [file] = target.files;
  if (!file) return;
  form.reset();
  byId("next").textContent = `Sending ${file.name}…`;
  upload = await put("upload", { name: file.name }, file).finally(() => (target.value = byId("next").textContent = ""));
  byId("upload-title").textContent = `How ${file.name} is read`;
  for (const id of ["preview", "reading"]) fill(id);
  byId("upload").hidden = false;
  await preview();
  byId("add").focus();
});
form.onchange = ({ target }) => target.name !== "batch" && shown(preview)();
form.onreset = () => void (byId("upload").hidden = true);
form.onsubmit = shown(async (event) => {
  event.preventDefault();
  byId("add").disabled = true;
  const news = await post("add", choices()).finally(() => (byId("add").disabled = false));
  form.reset();
  await list();
  fill("news", make("p.notice.good", news));
  byId("run").focus();
});
byId("run").onclick = shown(async () => follow(await post("run")));

export const keys = () => ({ a: () => byId("choose").click(), g: () => byId("run").click() });
