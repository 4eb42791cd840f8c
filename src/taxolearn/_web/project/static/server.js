// Who is at the page, and calls to its server.

import { byId } from "./dom.js";

const PATIENCE = 20_000;  // milliseconds, for calls that are never slow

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

// A failure has the response's status, or 0 if none came.
async function call(route, options) {
  const failure = (status, message) => Object.assign(new Error(message), { status });
  const headers = { ...options.headers, ...(sessionStorage.token && { Authorization: `Bearer ${sessionStorage.token}` }) };
  let response, body;
  try {
    response = await fetch(`api/${route}`, { ...options, headers });
    body = await (response.headers.get("Content-Type") === "application/json" ? response.json() : response.blob());
  } catch {
    throw failure(0, "The server cannot be reached.");
  }
  if (response.status === 401) {
    byId("token-field").hidden = false;
    byId("token").value = "";
    await welcome();
    return call(route, { ...options, signal: null });
  }
  if (!response.ok) throw failure(response.status, body.detail ?? `The server failed to answer (status ${response.status}).`);
  return body;
}

export const get = (route, query = {}) => call(`${route}?${new URLSearchParams(query)}`, {});
export const put = (route, query, body) => call(`${route}?${new URLSearchParams(query)}`, { method: "PUT", body });

export function post(route, body = {}, { quick = false } = {}) {
  const headers = { "Content-Type": "application/json", "Project-Key": session.about.key };
  return call(route, { method: "POST", headers, body: JSON.stringify(body), signal: quick ? AbortSignal.timeout(PATIENCE) : null });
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
