// Faults and questions.

import { byId } from "./dom.js";

// A fault stays until the person dismisses it or tries something else.
export function complain(message) {
  byId("fault").hidden = !message;
  if (byId("fault-text").textContent !== message) byId("fault-text").textContent = message;
}

// For what a person starts.
export function shown(work) {
  return async (...values) => {
    complain("");
    try {
      await work(...values);
    } catch (error) {
      if (error.status === undefined) throw error;
      complain(error.message);
    }
  };
}

// For what the page does by itself, and will try again. A lost connection has a notice of its own.
export function quietly(work) {
  return async (...values) => {
    try {
      await work(...values);
    } catch (error) {
      if (error.status === undefined) throw error;
      if (error.status) complain(error.message);
    }
  };
}

// Asks before something that cannot be undone. A stray Enter says no.
export function ask(question, yes) {
  const dialog = byId("question");
  [byId("question-text").textContent, byId("yes").textContent, dialog.returnValue] = [question, yes, ""];
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

byId("dismiss").onclick = () => complain("");
