// The Quality screen.

import { button, byId, count, fill, make, offer, percent, shown, table, titled, titles } from "./dom.js";
import * as outbox from "./outbox.js";
import { correct } from "./review.js";
import { get, latestGet } from "./server.js";

const SHARES = 12, SUSPECTS = 5;  // shown at first
const getShares = latestGet(), nothing = (text) => make("p.quiet", text);

export async function enter() {
  const [{ batches }] = await Promise.all([get("status"), showChecks()]);
  batches.reverse();
  fill("by-batch", table(["Batch", "Rows", "Work saved", "Right in the audit", "State"], batches.map(figures)));
  const warnings = batches.flatMap((batch) => batch.drift.map((warning) => make("p.notice", make("b", batch.name), ` ${warning}`)));
  fill("drift", warnings.length ? warnings : nothing("No batch is unlike those before it."));
  offer(byId("shares-of"), batches.map(({ name }) => [name, name]));
  if (batches.length) await showShares();
}

function figures({ name, rows, saved, certificate: { state, sample, errors } }) {
  const audit = state === "certified" ? `${percent(1 - errors / sample)} of ${count(sample)}` : "–";
  return [name, count(rows), percent(saved, 0), audit, make(`span.tag.${state}`, state)];
}

async function showShares(most = SHARES) {
  const status = await getShares("status", { batch: byId("shares-of").value });
  if (!status) return;
  const { shares } = status.batches[0], top = Math.max(...shares.slice(0, most).map((each) => each.high ?? each.share));
  const line = ({ label, name, share, low, high }) => {
    const band = make("span"), mark = make("b");
    Object.assign(band.style, low < high ? { left: percent(low / top), width: percent((high - low) / top) } : { width: percent(share / top) });
    mark.style.left = `calc(${percent(share / top)} - 2px)`;
    const interval = low < high && make("small", ` ${percent(low)} to ${percent(high)}`);
    return make("li", make("div", titled({ id: label, name }), make("span.figure", percent(share), interval)), make("div.range", band, mark));
  };
  fill("shares",
    nothing(shares[0]?.low == null
      ? "As the machine sees it. Intervals need an audit, and every open row coded."
      : "Corrected for the machine's errors, with 95% intervals."),
    make("ul", shares.slice(0, most).map(line)),
    shares.length > most && button("plain", shown(() => showShares(shares.length)), `Show all ${count(shares.length)}`));
}

async function showChecks() {
  const { suspects, agreement } = await get("checks");
  fill("suspects", suspects.length ? make("ul", suspects.slice(0, SUSPECTS).map(suspect)) : nothing("No decided row looks wrong."),
    suspects.length > SUSPECTS && nothing("More follow as you settle these."));
  const pairs = agreement.map((each) => [`${each.first} and ${each.second}`, count(each.texts), percent(each.agree / each.texts, 0)]);
  fill("agreement", pairs.length ? table(["Coders", "Texts", "Same label"], pairs) : nothing("No text has been decided by two people."));
}

function suspect(card) {
  const settle = (categories) => shown(async () => {
    await outbox.decide(card, categories).saved;
    await showChecks();
    byId("suspects").querySelector("button")?.focus();
  });
  const suggested = card.suggestions.slice(0, 1);
  return make("li",
    make("bdi", Object.values(card.inputs).join(" · ").slice(0, 400)),
    make("p.quiet", card.remark),
    button("small", settle(card.decided), "Keep ", titles(card.decided)),
    card.decided.length === 1 && button("small", settle(suggested), "Change to ", titles(suggested)),
    button("small", () => correct(card.id), "Other…"));
}

byId("shares-of").onchange = shown(() => showShares());
