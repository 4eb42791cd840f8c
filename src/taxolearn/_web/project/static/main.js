// Signing in, the screens, and the keys that lead between them.

import * as batches from "./batches.js";
import { byId } from "./dom.js";
import * as history from "./history.js";
import { listen } from "./intent.js";
import { backgroundTask, userAction } from "./notices.js";
import * as outbox from "./outbox.js";
import * as quality from "./quality.js";
import * as review from "./review.js";
import { isSignedOut, session, signIn, signOut, takeSignInLink } from "./server.js";

const SCREENS = { lead: { review, batches, quality, history }, coder: { review, history } };
const REFRESH_MS = 5000; // milliseconds

let screens;
let screen;

// Show the screen that the address names.
// A screen has `enter`, and perhaps `leave`, `refresh` and `controls`.
const openScreen = userAction(async () => {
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

// Return the keys in force: each screen's first letter, and the open screen's own.
function controls() {
  const jumps = Object.keys(screens).map((name) => [
    name[0],
    {
      later: () => {
        location.hash = name;
      },
    },
  ]);
  const { keys, ...typing } = screen.controls?.() ?? {};
  return { keys: isSignedOut() ? {} : { ...Object.fromEntries(jumps), ...keys }, ...typing };
}

// Refresh the open screen every few seconds. Each call waits for the last, which spares a slow server.
async function refresh() {
  if (!document.hidden && !isSignedOut()) await backgroundTask(() => screen.refresh?.())();
  setTimeout(refresh, REFRESH_MS);
}

addEventListener("hashchange", () => {
  if (takeSignInLink()) location.reload();
  else if (screens) openScreen();
});
takeSignInLink();
userAction(async () => {
  const { person, about } = await signIn();
  screens = SCREENS[person.role];
  byId("title").textContent = about.name;
  byId("who").textContent = person.is_typed ? person.name : `${person.name} (${person.role})`;
  Object.assign(byId("leave"), {
    textContent: person.is_typed ? "Change" : "Sign out",
    hidden: person.is_proxied,
    onclick: () => outbox.flush().then(signOut),
  });
  review.start();
  listen(controls);
  await outbox.flush();
  await openScreen();
  setTimeout(refresh, REFRESH_MS);
})();
