// The Batches screen: runs, each batch's figures, and files out.

import { button, byId, count, fill, make, plural, quietText, saveFile } from "./dom.js";
import { askToConfirm, backgroundTask, userAction } from "./notices.js";
import { get, post } from "./server.js";
import * as upload from "./upload.js";

const POLL_MS = 500; // milliseconds

// A name that is not listed here is shown as the server spells it.
const SOURCES = {
  person: "by people",
  match: "by a match",
  rule: "by a rule",
  model: "by the model",
  opinion: "by a second opinion",
  open: "open",
};
const MARKS = {
  "batch accuracy": "covered only by the batch's accuracy",
  promised: "resting on the model's own test",
  unaudited: "not audited",
};
const TASKS = {
  audit: "to code for the audit",
  review: "to code",
  second: "to code a second time",
  adjudicate: "to rule on, by someone who has not coded them",
  recode: "to recode",
};
const STATES = {
  decided: "coded by people",
  waiting: "needs a run",
  promised: "not audited",
  unaudited: "no certificate",
};

let timer;
let isRunning = false;
let listed; // the batches as last drawn, in JSON

export const enter = refresh;

export async function refresh() {
  await followRun(await get("run"));
}

// Show a run's progress, and keep asking until it has ended.
async function followRun(run) {
  clearTimeout(timer);
  const hasEnded = isRunning && !run.running;
  isRunning = run.running;
  byId("run").disabled = isRunning;
  byId("progress").hidden = !isRunning;
  if (run.share === null) byId("progress").removeAttribute("value");
  else byId("progress").value = run.share;
  if (hasEnded) fill("news", run.error && make("p.notice.bad", run.error), run.news.map(quietText));
  if (!run.running || !listed) await showBatches();
  if (run.running) {
    byId("next").textContent = `${run.step}…`;
    timer = setTimeout(backgroundTask(refresh), POLL_MS);
  }
}

async function showBatches() {
  const { batches } = await get("status");
  const rows = sum(batches.flatMap((batch) => Object.values(batch.queued_rows)));
  const steps = [
    rows > 0 && `${plural(rows, "row")} left for people.`,
    batches.some((batch) => batch.is_run_due) && "A run is due.",
  ];
  byId("next").textContent =
    steps.filter(Boolean).join(" ") || (batches.length ? "Nothing is left to do." : "Upload a file of rows.");
  // Drawing the same again would take the focus from a button.
  const json = JSON.stringify(batches);
  if (json === listed) return;
  listed = json;
  fill("batch-list", batches.reverse().map(batchCard));
}

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const nonZero = (counts) => Object.entries(counts).filter(([, rows]) => rows);

// Sum up a batch's state in a tag. A certificate is not the headline while rows have no code.
export function stateTag({ open, is_run_due: isRunDue, certificate: { state, measure } }) {
  if (state === "withdrawn") return make("span.tag.failed", "certificate withdrawn");
  if (state === "waiting" || (isRunDue && !open)) return make("span.tag.unfinished", "needs a run");
  if (open) return make("span.tag.unfinished", `${plural(open, "row")} open`);
  if (state === "certified") return make("span.tag.finished", `${measure} certified`);
  return make(state === "decided" ? "span.tag.finished" : "span.tag", STATES[state] ?? state);
}

function batchCard(batch) {
  const { name, certificate } = batch;
  const parts = nonZero({ ...batch.sources, open: batch.open });
  const marks = nonZero(batch.certificates);
  const bar = make(
    "div.bar",
    parts.map(([source, rows]) => {
      const part = make(`span.part.${source}`);
      part.style.flexGrow = rows;
      return part;
    }),
  );
  const legend = parts.map(([source, rows]) =>
    make("span", make(`span.swatch.part.${source}`), `${count(rows)} ${SOURCES[source] ?? `by ${source}`}`),
  );
  const unseen = marks.map(([mark, rows]) => `${count(rows)} ${MARKS[mark] ?? mark}`).join(", ");
  const earlier = batch.audits.filter(({ text }) => !certificate.text.includes(text));
  const download = (text, route, suffix, query) =>
    button(
      "small",
      userAction(async () => {
        saveFile(`${name}${suffix}.${query.format}`, await get(route, { batch: name, ...query }));
      }),
      text,
    );
  return make(
    "section",
    make(
      "div.strip",
      make("h2", make("bdi", name)),
      make("span.quiet", plural(batch.rows, "row")),
      stateTag(batch),
    ),
    bar,
    make("div.strip.quiet", legend),
    marks.length > 0 && quietText(`The rows that no person has seen: ${unseen}.`),
    make("p", certificate.text),
    earlier.map(({ text }) => quietText(`Earlier: ${text}`)),
    batch.drift.map((warning) => make("p.notice", `Drift: ${warning}`)),
    toDo(batch),
    make(
      "div.strip",
      download("Download Excel", "export", "", { format: "xlsx" }),
      download("Download CSV", "export", "", { format: "csv" }),
      sum(Object.values(batch.queue)) > 0 &&
        download("Download the queue", "export", "-queue", { format: "xlsx", queue: true }),
      download("Report", "report", "-report", { format: "html" }),
      button("small", () => upload.choose(name), "Replace…"),
      button(
        "small.danger",
        userAction(() => remove(name)),
        "Remove…",
      ),
    ),
  );
}

// Say what is left to do in a batch.
function toDo({ queued_rows: queued, queue, stage, is_run_due: isRunDue }) {
  const tasks = nonZero(queued).map(([reason, rows]) => `${plural(rows, "row")} ${TASKS[reason] ?? reason}`);
  const decisions = sum(Object.values({ ...queue, suspect: 0 }));
  const hasCopies = decisions < sum(Object.values(queued));
  if (queued.audit || stage || isRunDue) tasks.push(isRunDue ? "a run" : "then a run");
  return make(
    "p",
    make("b", "Left to do: "),
    `${tasks.join("; ") || "nothing"}.`,
    hasCopies &&
      make(
        "span.quiet",
        ` Rows with the same text take one decision, so that is ${plural(decisions, "decision")}.`,
      ),
  );
}

async function remove(batch) {
  fill("news");
  const { contents, decisions } = await post("remove", { batch, dry_run: true });
  if (!(await askToConfirm(`This removes ${contents}. It cannot be undone.`, "Remove the batch"))) return;
  await announce((await post("remove", { batch, drop_decisions: decisions > 0 })).text);
}

async function announce(news, isChange = true) {
  fill("news", make(isChange ? "p.notice.good" : "p.notice", news));
  await showBatches();
}

upload.whenDone(announce);
byId("run").onclick = userAction(async () => {
  fill("news");
  const run = await post("run");
  isRunning = true;
  await followRun(run);
});

export const controls = () => ({ keys: { a: () => upload.choose(), g: () => byId("run").click() } });
