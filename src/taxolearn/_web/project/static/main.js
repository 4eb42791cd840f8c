// The screens, and the keys that lead between them.

import * as batches from "./batches.js";
import { byId, shown } from "./dom.js";
import * as history from "./history.js";
import * as outbox from "./outbox.js";
import * as quality from "./quality.js";
import * as review from "./review.js";
import { get, session, welcome } from "./server.js";

const SCREENS = { review, batches, quality, history };
const JUMPS = Object.fromEntries(Object.keys(SCREENS).map((name) => [name[0], () => (location.hash = name)]));

let screen;

const open = shown(async () => {
  const name = Object.keys(SCREENS).find((each) => location.hash === `#${each}`) ?? "review";
  if (screen !== SCREENS[name]) screen?.leave?.();
  screen = SCREENS[name];
  for (const link of document.querySelectorAll("nav a")) {
    const isOpen = link.hash === `#${name}`;
    byId(`${link.hash.slice(1)}-screen`).hidden = !isOpen;
    link.ariaCurrent = isOpen ? "page" : null;
    if (isOpen) document.title = `${link.textContent} · ${session.about.name}`;
    if (isOpen && screen !== review) link.focus({ focusVisible: false });
  }
  await screen.enter();
});

function press(event) {
  const { target } = event, isModified = (event.ctrlKey && !event.getModifierState("AltGraph")) || event.metaKey || event.altKey;
  if (isModified || target.closest("input, select, dialog") || (event.key === "Enter" && target.closest("button, a, summary"))) return;
  const keys = { ...JUMPS, ...screen.keys?.() };
  // Caps Lock does not count, and the digits' keys work where a layout needs Shift for them.
  const action = keys[event.key] ?? keys[event.key.toLowerCase()] ?? keys[event.code.replace("Digit", "")];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action();  // a key that is held down must not code row after row
}

shown(async () => {
  session.about = await get("project");
  if (!session.by) await welcome();
  byId("title").textContent = session.about.name;
  Object.assign(byId("who"), { textContent: session.by, hidden: false, onclick: welcome });
  addEventListener("hashchange", open);
  addEventListener("keydown", press);
  await outbox.flush();
  open();
})();
