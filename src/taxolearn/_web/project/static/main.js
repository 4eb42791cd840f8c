// Signing in, the screens, and the keys that lead between them.

import * as batches from "./batches.js";
import { byId } from "./dom.js";
import * as history from "./history.js";
import { listen } from "./intent.js";
import { quietly, shown } from "./notices.js";
import * as outbox from "./outbox.js";
import * as quality from "./quality.js";
import * as review from "./review.js";
import { isShut, session, signIn, signOut, takeLink } from "./server.js";

const SCREENS = { lead: { review, batches, quality, history }, coder: { review, history } };
const REFRESH = 5000;  // milliseconds

let screens, screen;

const open = shown(async () => {
  const name = Object.keys(screens).find((each) => location.hash === `#${each}`) ?? "review";
  if (screen !== screens[name]) screen?.leave?.();
  screen = screens[name];
  for (const link of document.querySelectorAll("nav a")) {
    const isOpen = link.hash === `#${name}`;
    link.hidden = !screens[link.hash.slice(1)];
    byId(`${link.hash.slice(1)}-screen`).hidden = !isOpen;
    link.ariaCurrent = isOpen ? "page" : null;
    if (isOpen) document.title = `${link.textContent} · ${session.about.name}`;
    if (isOpen && screen !== review) link.focus({ focusVisible: false });
  }
  await screen.enter();
});

function controls() {
  const jumps = Object.keys(screens).map((name) => [name[0], { later: () => (location.hash = name) }]);
  const { keys, ...typing } = screen.controls?.() ?? {};
  return { keys: isShut() ? {} : { ...Object.fromEntries(jumps), ...keys }, ...typing };
}

// The next one waits for this one, so that a slow server is not asked again and again.
async function refresh() {
  if (!document.hidden && !isShut()) await quietly(() => screen.refresh?.())();
  setTimeout(refresh, REFRESH);
}

addEventListener("hashchange", () => (takeLink() ? location.reload() : screens && open()));
takeLink();
shown(async () => {
  const { person, about } = await signIn();
  screens = SCREENS[person.role];
  byId("title").textContent = about.name;
  byId("who").textContent = person.is_typed ? person.name : `${person.name} (${person.role})`;
  Object.assign(byId("leave"), { textContent: person.is_typed ? "Change" : "Sign out", hidden: person.is_proxied, onclick: () => outbox.flush().then(signOut) });
  review.start();
  listen(controls);
  await outbox.flush();
  await open();
  setTimeout(refresh, REFRESH);
})();
