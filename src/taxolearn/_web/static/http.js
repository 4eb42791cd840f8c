// The one way in which a page calls its server.

export const TIMEOUT_MS = 20_000; // milliseconds, for calls that are never slow

// Fetch an address, and return its JSON or else its file. With `json`, the request is a POST.
// A failure has the response's status, or 0 if none came.
export async function fetchBody(address, { token, json, headers, ...options } = {}) {
  const failure = (status, message, challenge) => Object.assign(new Error(message), { status, challenge });
  if (/[^!-~]/.test(token ?? "")) throw failure(401, "That token is wrong.");
  const request = { ...options, headers: { ...headers } };
  if (token) request.headers.Authorization = `Bearer ${token}`;
  if (json) {
    request.headers["Content-Type"] = "application/json";
    Object.assign(request, { method: "POST", body: JSON.stringify(json) });
  }
  let response;
  let body;
  try {
    response = await fetch(address, request);
    const isJson = response.headers.get("Content-Type") === "application/json";
    body = await (isJson ? response.json() : response.blob());
  } catch (error) {
    throw failure(
      0,
      error.name === "TimeoutError" ? "The server took too long to answer." : "The server cannot be reached.",
    );
  }
  if (response.ok) return body;
  const message = body.detail ?? `The server failed to answer (status ${response.status}).`;
  throw failure(response.status, message, response.headers.get("WWW-Authenticate"));
}
