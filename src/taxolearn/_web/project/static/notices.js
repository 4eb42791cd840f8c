// Error notices, and the dialog that asks for confirmation.

import { byId } from "./dom.js";

// Show an error, or with "", hide it. It stays until the person dismisses it or tries something else.
export function showError(message) {
  byId("fault").hidden = !message;
  if (byId("fault-text").textContent !== message) byId("fault-text").textContent = message;
}

// Wrap an action that a person starts, so that a failed call to the server is shown.
export function userAction(work) {
  return async (...values) => {
    showError("");
    try {
      await work(...values);
    } catch (error) {
      if (error.status === undefined) throw error;
      showError(error.message);
    }
  };
}

// Wrap work that the page does by itself, and will try again. The server's refusals are shown.
// A lost connection has a notice of its own.
export function backgroundTask(work) {
  return async (...values) => {
    try {
      await work(...values);
    } catch (error) {
      if (error.status === undefined) throw error;
      if (error.status) showError(error.message);
    }
  };
}

// Ask before something that cannot be undone, and return whether the person agreed. A stray Enter says no.
export function askToConfirm(question, yes) {
  const dialog = byId("question");
  byId("question-text").textContent = question;
  byId("yes").textContent = yes;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

byId("dismiss").onclick = () => showError("");
