// The Quality screen: coders' records, audits, suspect labels and shares.

import { stateTag } from "./batches.js";
import {
  button,
  byId,
  categoryTitle,
  categoryTitles,
  count,
  fill,
  make,
  percent,
  plural,
  quietText,
  saveFile,
  setOptions,
  table,
} from "./dom.js";
import { askToConfirm, userAction } from "./notices.js";
import * as outbox from "./outbox.js";
import { correct } from "./review.js";
import { get, latestGet, post } from "./server.js";

const FIRST_SHARES = 12; // how many are shown before "Show all"
const FIRST_SUSPECTS = 10;
const getShares = latestGet();
const skipped = new Set();

let batches = [];
let suspects = [];
let suspectsShown = FIRST_SUSPECTS;

export async function enter() {
  await Promise.all([showBatches(), showCoders(), get("suspects").then(showSuspects)]);
}

async function showCoders(news) {
  const line = ({ name, rows, seconds, checked, overruled, disputed, low, high }) => [
    make("bdi", name),
    count(rows),
    seconds === null ? "–" : seconds.toFixed(0),
    checked ? `${count(overruled)} of ${count(checked)}` : "none checked",
    checked ? interval(overruled / checked, low, high, 1, 0) : "",
    count(disputed),
    Object.assign(
      button(
        "small",
        userAction(() => sendBack(name)),
        "Send back…",
      ),
      { ariaLabel: `Send back the rows of ${name}` },
    ),
  ];
  const coders = await get("coders");
  const headings = ["Coder", "Rows", "Seconds a row", "Overruled", "With a 95% interval", "In dispute", ""];
  fill(
    "coders",
    news && make("p.notice.good", news),
    coders.length
      ? [
          table(headings, coders.map(line)),
          quietText(
            "The most often overruled come last. Double coding and audits check some of each coder's rows.",
          ),
        ]
      : quietText("Nobody has coded a row of the queue yet."),
  );
}

async function sendBack(coder) {
  if (
    !(await askToConfirm(
      `Every row that rests on the word of ${coder} alone will be opened again, for someone else.`,
      "Send them back",
    ))
  )
    return;
  const rows = await post("send-back", { coder });
  await Promise.all([showCoders(`Sent back ${plural(rows, "row")} of ${coder}.`), showBatches()]);
}

async function showBatches() {
  batches = (await get("status")).batches.reverse();
  const audit = ({ source, state, sample, errors }) =>
    make(
      "div",
      `${source}: ${state === "provisional" ? `${plural(sample, "row")} drawn` : `${plural(errors, "error")} in ${count(sample)}`}, ${state}`,
    );
  const line = (batch) => [
    make("bdi", batch.name),
    count(batch.rows),
    percent(batch.saved, 0),
    batch.audits.length ? batch.audits.map(audit) : "–",
    stateTag(batch),
  ];
  fill("by-batch", table(["Batch", "Rows", "Work saved", "Audits", "State"], batches.map(line)));
  fill(
    "drift",
    batches.map(({ name, drift }) =>
      drift.map((warning) => make("p.notice", "Drift in ", make("b", name), `: ${warning}`)),
    ),
  );
  setOptions(
    byId("shares-of"),
    batches.map(({ name }) => [name, name]),
  );
  byId("save-shares").disabled = !batches.length;
  if (batches.length) await showShares();
}

// Show a share above a bar with its interval. `top` is the share at the right end of the bar.
function interval(value, low, high, top, digits = 1, ...title) {
  const band = make("span");
  const mark = make("b");
  const isRange = low < high;
  Object.assign(
    band.style,
    isRange
      ? { left: percent(low / top), width: percent((high - low) / top) }
      : { width: percent(value / top) },
  );
  mark.style.left = `calc(${percent(value / top)} - 2px)`;
  const figure = make(
    "span.figure",
    percent(value, digits),
    isRange && make("small", ` ${percent(low, digits)} to ${percent(high, digits)}`),
  );
  return make("div.interval", make("div", title, figure), make("div.range", band, mark));
}

const chosenShares = () => ({ batch: byId("shares-of").value, level: byId("level").value || null });

async function showShares(most = FIRST_SHARES) {
  const found = await getShares("shares", chosenShares());
  if (!found) return;
  const { shares, depth } = found;
  const top = Math.max(...shares.slice(0, most).map((each) => each.high ?? each.share));
  const levels = Array.from({ length: depth - 1 }, (_, at) => [`${at + 1}`, `level ${at + 1}`]);
  setOptions(byId("level"), [["", "the codes"], ...levels]);
  const line = ({ label, name, rows, share, low, high }) =>
    make(
      "li",
      interval(
        share,
        low,
        high,
        top,
        1,
        make("span", categoryTitle({ id: label, name }), make("small", ` · ${plural(rows, "row")}`)),
      ),
    );
  const isDecided =
    batches.find(({ name }) => name === byId("shares-of").value).certificate.state === "decided";
  let note = "Corrected for the machine's errors, with 95% intervals of coding error only.";
  if (isDecided) note = "People coded every row, so there is nothing to estimate.";
  else if (shares[0]?.low == null)
    note = "As the machine sees it. Intervals need an audit, and every open row coded.";
  fill(
    "shares",
    quietText(note),
    make("ul", shares.slice(0, most).map(line)),
    shares.length > most &&
      button(
        "plain",
        userAction(() => showShares(shares.length)),
        `Show all ${count(shares.length)}`,
      ),
  );
}

function showSuspects(cards = suspects) {
  suspects = cards.filter((card) => !skipped.has(outbox.rowOf(card)));
  const more = () => {
    suspectsShown = Infinity;
    showSuspects();
  };
  fill(
    "suspects",
    suspects.length
      ? make("ul", suspects.slice(0, suspectsShown).map(suspectItem))
      : quietText("No decided row looks wrong."),
    suspects.length > suspectsShown && button("plain", more, `Show all ${count(suspects.length)}`),
  );
}

// Show a suspect label with its choices. Once settled, it stays in its place with a way back,
// so that no second click or Enter lands on the next.
function suspectItem(card) {
  const choices = make("div");
  const item = make(
    "li",
    make("bdi", Object.values(card.inputs).join(" · ").slice(0, 400)),
    quietText(
      `${card.remark} Row ${card.id} of ${card.batch}, ${card.coder === card.batch ? "an example" : `coded by ${card.coder}`}.`,
    ),
    choices,
  );
  const conclude = (news, takeBack) => {
    const undo = button(
      "small",
      () => {
        takeBack();
        offerChoices();
      },
      "Undo",
    );
    choices.replaceChildren(Object.assign(make("span.tag", news), { tabIndex: -1 }), " ", undo);
    choices.firstChild.focus({ focusVisible: false });
  };
  const settle = (categories, news) => () => {
    const { request, what } = outbox.decide(card, categories, card.note);
    conclude(news, () => outbox.undo(request, card, what));
  };
  const skip = () => {
    skipped.add(outbox.rowOf(card));
    conclude("Skipped", () => skipped.delete(outbox.rowOf(card)));
  };
  const suggested = card.suggestions.slice(0, 1);
  const offerChoices = () =>
    choices.replaceChildren(
      make(
        "div",
        button("small", settle(card.decided, "Kept"), "Keep ", categoryTitles(card.decided)),
        card.decided.length === 1 &&
          button(
            "small",
            settle(suggested, `Changed to ${suggested[0].id}`),
            "Change to ",
            categoryTitles(suggested),
          ),
        button("small", () => correct(card), "Other…"),
        button("small", skip, "Skip"),
      ),
    );
  offerChoices();
  return item;
}

byId("shares-of").onchange = byId("level").onchange = userAction(() => showShares());
byId("save-shares").onclick = userAction(async () => {
  const asked = chosenShares();
  saveFile(`${asked.batch}-shares.xlsx`, await get("report", { ...asked, format: "xlsx" }));
});
