// Who is at the page, and calls to its server.

import { byId } from "./dom.js";
import { fetched, PATIENCE } from "./http.js";

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const session = {
  by: localStorage.name ?? "",
  holder: (sessionStorage.holder ??= newKey()),  // so that a tab keeps its rows when it is reloaded
  about: null,
};

let welcoming;

export function welcome() {
  byId("name").value = session.by;
  return (welcoming ??= new Promise((resolve) => {
    byId("welcome").showModal();
    byId("welcome").onclose = () => {
      if (!byId("name").value.trim()) return byId("welcome").showModal();
      localStorage.name = session.by = byId("who").textContent = byId("name").value.trim();
      sessionStorage.token = byId("token").value || sessionStorage.token || "";
      welcoming = null;
      resolve();
    };
  }));
}

async function call(route, options) {
  try {
    return await fetched(`api/${route}`, { ...options, token: sessionStorage.token });
  } catch (error) {
    if (error.status !== 401) throw error;
    byId("token-field").hidden = false;
    byId("token").value = "";
    await welcome();
    return call(route, { ...options, signal: null });
  }
}

export const get = (route, query = {}) => call(`${route}?${new URLSearchParams(query)}`, {});
export const put = (route, query, body) => call(`${route}?${new URLSearchParams(query)}`, { method: "PUT", body });

export function post(route, body = {}, { quick = false } = {}) {
  return call(route, { json: body, headers: { "Project-Key": session.about.key }, signal: quick ? AbortSignal.timeout(PATIENCE) : null });
}

// Gives a `get` whose answer is undefined if a later call has been made.
export function latestGet() {
  let latest = 0;
  return async (...request) => {
    const own = ++latest;
    const answer = await get(...request);
    return own === latest ? answer : undefined;
  };
}
