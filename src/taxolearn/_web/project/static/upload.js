// A file on its way in: how it is read, what it would change, and then adding it or recording its labels.

import { byId, fill, make, plural, setOptions, table } from "./dom.js";
import { askToConfirm, userAction } from "./notices.js";
import { post, put, session } from "./server.js";

const NONE = "\n"; // stands for "no column", since no heading has a line break at its end
const form = byId("adding");
const fields = form.elements;

let upload; // the server's name for the file
let replacing; // the batch that it is to replace, if any
let previewing = 0; // counts the previews, so that an outdated one is dropped
let plan; // what the form's button will do
let onDone; // called with the outcome

export function whenDone(listener) {
  onDone = listener;
}

// Ask for a file. With a batch's name, the file is to replace that batch.
export function choose(batch) {
  replacing = batch;
  byId("file").click();
}

// Return the form's choices, as the server takes them.
function choices() {
  const given = new FormData(form);
  const filled = [...given]
    .filter(([, value]) => value)
    .map(([name, value]) => [name, value === NONE ? "" : value]);
  return {
    upload,
    ...Object.fromEntries(filled),
    text: given.getAll("text"),
    hide: given.getAll("hide"),
    replace: fields.replace.checked,
  };
}

async function preview() {
  const own = ++previewing;
  const asked = choices();
  byId("add").disabled = true;
  fill("outlook", make("p.quiet", "Reading…"));
  try {
    const read = await post("preview", asked);
    if (own !== previewing) return;
    showRows(read);
    const found = await planFor(read, asked);
    if (own !== previewing) return;
    plan = found;
    fill("outlook", make("p.notice", plan.text));
    Object.assign(byId("add"), { textContent: plan.action, disabled: plan.isIdle });
  } catch (error) {
    if (error.status === undefined) throw error;
    if (own === previewing) fill("outlook", make("p.notice.bad", error.message));
  }
}

function showRows(read) {
  const roles = new Map([
    [read.id, "id"],
    [read.label, "label"],
    ...read.inputs.map((name) => [name, "input"]),
  ]);
  const headings = read.columns.map((name) =>
    make("span", name, roles.has(name) && [" ", make("span.tag", roles.get(name))]),
  );
  fill("preview", table(headings, read.rows));
  byId("reading").textContent = read.summary;
  const columns = read.columns.map((name) => [name, name]);
  for (const role of ["text", "hide"]) setOptions(fields[role], columns);
  for (const role of ["label", "id", "weight", "opinion", "opinion_confidence"])
    setOptions(fields[role], [["", "Automatic"], [NONE, "None"], ...columns]);
  byId("columns").hidden = read.is_export && !fields.replace.checked;
}

// Work out what submitting the file would do.
// The project's own exports, and tables of just ids and labels, are people's decisions and no new batch.
async function planFor(read, asked) {
  const headings = read.columns.map((name) => name.trim().toLowerCase());
  const isBare =
    headings.includes("id") &&
    headings.includes("label") &&
    headings.every((name) => ["id", "label", "note", "batch"].includes(name));
  if (!asked.replace && (read.is_export || isBare)) {
    const text = `This file has labels for the project's rows. Those that a person filled in or changed will be recorded as ${session.person.name}'s decisions.`;
    return { route: "label", action: "Record its labels", text };
  }
  if (read.fault) throw Object.assign(new Error(read.fault), { status: 422 });
  const { text, batch, dropped, withdrawn } = await post("add", { ...asked, dry_run: true });
  const warning = read.is_export
    ? " Only its rows are read. To record labels that were changed in it, upload it with “Upload a file”."
    : "";
  const action = asked.replace ? "Replace the batch" : "Add these rows";
  return {
    route: "add",
    action,
    text: text.replace(/ Nothing changed\.$/, "") + warning,
    losses: [
      dropped &&
        `The file lacks ${plural(dropped, "row")} of the batch. They leave it, with any decisions on them.`,
      withdrawn && `The file lacks ${plural(withdrawn, "label")} that the earlier one had.`,
    ].filter(Boolean),
    isIdle: batch === null,
  };
}

byId("choose").onclick = () => choose();
byId("file").onchange = userAction(async ({ target }) => {
  const [file] = target.files;
  const batch = replacing;
  if (!file) return;
  form.reset();
  replacing = null;
  fill("news", make("p.quiet", `Sending ${file.name}…`));
  upload = await put("upload", { name: file.name }, file).finally(() => {
    target.value = "";
    fill("news");
  });
  fields.batch.value = batch ?? "";
  fields.replace.checked = Boolean(batch);
  byId("upload-title").textContent = `How ${file.name} is read`;
  byId("add").textContent = "Add these rows";
  for (const id of ["preview", "reading"]) fill(id);
  byId("upload").hidden = byId("columns").hidden = false;
  byId("upload").scrollIntoView({ block: "nearest" });
  await preview();
  byId("add").focus();
});
form.onchange = userAction(preview);
form.onreset = () => {
  previewing++;
  fill("outlook");
  byId("upload").hidden = byId("add").disabled = true;
};
form.onsubmit = userAction(async (event) => {
  event.preventDefault();
  const { route, losses = [], action } = plan;
  const mayLose = losses.length > 0;
  if (mayLose && !(await askToConfirm(losses.join(" "), action))) return;
  byId("add").disabled = true;
  const { text, decided } = await post(route, { ...choices(), drop_decisions: mayLose }).finally(() => {
    byId("add").disabled = false;
  });
  form.reset();
  await onDone(text, decided !== 0);
  byId("run").focus();
});
