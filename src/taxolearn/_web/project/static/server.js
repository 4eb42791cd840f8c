// Who is at the page, and calls to its server.

import { byId } from "./dom.js";
import { fetchBody, TIMEOUT_MS } from "./http.js";

const SECRET_KEY = `sign-in ${location.pathname}`; // a proxy may offer several projects at one address

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// `person` has a name and a role. `holder` tells this page's rows from those of the person's other tabs.
export const session = { person: null, about: null, holder: newKey() };

const wantsToken = (error) => error.status === 401 && error.challenge !== 'Bearer realm="users"';

// Call a route of the API. A `quick` call has a timeout.
// The server decides who this is. `as` only lets it refuse what was meant to go under another name.
async function call(route, { as = session.person?.name, quick, ...options } = {}) {
  if (isSignedOut()) throw Object.assign(new Error(byId("shut-text").textContent), { status: 401 });
  const headers = {};
  if (as) headers["Coder-Name"] = encodeURIComponent(as.toWellFormed?.() ?? as);
  if (session.about) headers["Project-Key"] = session.about.key;
  const token = sessionStorage.token || localStorage[SECRET_KEY];
  const signal = quick ? AbortSignal.timeout(TIMEOUT_MS) : null;
  try {
    const body = await fetchBody(`api/${route}`, { ...options, headers, token, signal });
    byId("offline").hidden = true;
    return body;
  } catch (error) {
    byId("offline").hidden = error.status !== 0;
    if (error.status === 401 && (session.person || !wantsToken(error))) endSession(error.message);
    throw error;
  }
}

export const isSignedOut = () => document.body.classList.contains("shut");

// Forget the sign-in, and show only this message.
function endSession(message) {
  localStorage.removeItem(SECRET_KEY);
  sessionStorage.clear();
  byId("shut-text").textContent = message;
  document.body.classList.add("shut");
}

function address(route, query) {
  return `${route}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value !== null && value !== undefined))}`;
}

export const get = (route, query = {}, options = {}) => call(address(route, query), options);
export const put = (route, query, body) => call(address(route, query), { method: "PUT", body });
export const post = (route, json = {}, options = {}) => call(route, { json, ...options });

// Return a `get` whose answer is undefined if a later call has been made.
export function latestGet() {
  let latest = 0;
  return async (...request) => {
    const own = ++latest;
    const answer = await get(...request);
    return own === latest ? answer : undefined;
  };
}

// Move a sign-in link's secret from the address into storage, and return whether there was one.
// A link's secret follows the "#", which no browser sends and so no log keeps.
export function takeSignInLink() {
  if (!location.hash.startsWith("#sign-in=")) return false;
  localStorage[SECRET_KEY] = location.hash.slice("#sign-in=".length).replace(/[^\w-]/g, "") || "-";
  sessionStorage.clear();
  history.replaceState(null, "", location.pathname);
  return true;
}

// Learn from the server who this is. Only a project without users asks for a name.
export async function signIn() {
  let name = localStorage.name;
  let isAsked = false;
  for (; ; isAsked = true) {
    try {
      const { person, about } = await call("project", { as: name, quick: true });
      if (person.name) {
        if (person.is_typed) localStorage.name = person.name;
        return Object.assign(session, { person, about });
      }
      name = await askForName("");
    } catch (error) {
      if (!wantsToken(error) && error.status !== 422) throw error;
      if (wantsToken(error)) byId("token-field").hidden = false;
      name = await askForName(name, isAsked || !wantsToken(error) ? error.message : "");
    }
  }
}

// Ask for a name, and perhaps a token. Return the name.
function askForName(name = "", fault = "") {
  const dialog = byId("welcome");
  byId("name").value = name;
  Object.assign(byId("welcome-fault"), { textContent: fault, hidden: !fault });
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (byId("token").value) sessionStorage.token = byId("token").value;
      resolve(byId("name").value.trim());
    };
  });
}

export async function signOut() {
  await post("release", { holder: session.holder }, { quick: true }).catch(() => {});
  if (session.person.is_typed) localStorage.removeItem("name");
  else endSession("You have signed out.");
  location.reload();
}
