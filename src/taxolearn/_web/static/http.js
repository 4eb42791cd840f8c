// The one way in which a page calls its server.

export const PATIENCE = 20_000;  // milliseconds, for calls that are never slow

// Gives JSON, or else a file. A failure has the response's status, or 0 if none came.
export async function fetched(address, { token, json, headers, ...options } = {}) {
  const failure = (status, message, challenge) => Object.assign(new Error(message), { status, challenge });
  if (/[^!-~]/.test(token ?? "")) throw failure(401, "That token is wrong.");
  headers = { ...headers, ...(token && { Authorization: `Bearer ${token}` }), ...(json && { "Content-Type": "application/json" }) };
  let response, body;
  try {
    response = await fetch(address, { ...options, headers, ...(json && { method: "POST", body: JSON.stringify(json) }) });
    body = await (response.headers.get("Content-Type") === "application/json" ? response.json() : response.blob());
  } catch (error) {
    throw failure(0, error.name === "TimeoutError" ? "The server took too long to answer." : "The server cannot be reached.");
  }
  if (response.ok) return body;
  const message = body.detail ?? `The server failed to answer (status ${response.status}).`;
  throw failure(response.status, message, response.headers.get("WWW-Authenticate"));
}
