// Telling what a person meant from a slip: a shortcut from the start of a word, a click from a double click.

import { isComposing } from "./dom.js";

export const TYPING_GAP_MS = 600; // milliseconds. Nobody reads a row in less, so a key that follows sooner is typing
const DOUBLE_CLICK = { milliseconds: 500, pixels: 40 };
const SHIFT_KEYS = ["Shift", "AltGraph", "CapsLock"];

let pending; // the latest shortcut, while a further character would show that it began a word
let lastClick = { timeStamp: -Infinity };

// A shortcut is a function that acts at once. One of these makes it safe where typing starts a search:
// `{ now }` acts at once and returns a function that takes the act back,
// and `{ later }` waits to stand alone.
// `screen` gives the `keys` in force, and perhaps `type`, which takes characters, and `isTyping`.
export function listen(screen) {
  addEventListener("keydown", (event) => handleKey(event, screen()));
  addEventListener("click", ignoreDoubleClick, true);
  addEventListener("pointerdown", commitPending, true);
}

// Take a key as a shortcut or as typing. A character or an accent soon after a shortcut turns both into
// typing, and Backspace or Escape takes the shortcut back.
function handleKey(event, { keys, type, isTyping }) {
  const { target, key } = event;
  const isCharacter = [...key].length === 1;
  const isModified = !event.getModifierState("AltGraph") && (event.ctrlKey || event.metaKey || event.altKey);
  if (isModified || SHIFT_KEYS.includes(key) || target.closest("input, select, dialog")) return;
  if (key === "Dead" || isComposing(event)) return pending && type?.(takeBackPending());
  if (pending && (key === "Backspace" || key === "Escape")) return takeBackPending();
  // A key that is held down must not code row after row.
  if (event.repeat && (isCharacter || key === "Enter")) return event.preventDefault();
  const name = shortcutName(event);
  const action = keys[name];
  if (type && isCharacter && pending && !(pending.name === name && action?.repeats)) {
    event.preventDefault();
    return type(takeBackPending() + key);
  }
  commitPending();
  if ((key === "Enter" || key === " ") && target.closest("button, a, summary")) return;
  const isText = type && isCharacter && key !== " " && key !== "/" && (isTyping || !action);
  if (!isText && !action) return;
  event.preventDefault();
  if (isText) type(key);
  else if (type && (action.now || action.later)) {
    pending = {
      name,
      character: key,
      later: action.later,
      timer: setTimeout(commitPending, action.within ?? TYPING_GAP_MS),
    };
    pending.takeBack = action.now?.();
  } else {
    const act = action.now ?? action.later ?? action;
    act();
  }
}

// Return the name under which a key is looked up. Caps Lock does not count.
// Where a layout has no Latin letters, or needs Shift for digits, the key's place does.
function shortcutName({ key, code }) {
  if (key === "/" || /^[a-z\d]$/i.test(key)) return key.toLowerCase();
  if (/^Digit/.test(code) || (/^Key/.test(code) && /^\p{L}$/u.test(key))) return code.at(-1).toLowerCase();
  return code === "Slash" && key === "." ? "/" : key;
}

// Let the latest shortcut stand, and run it if it was waiting.
function commitPending() {
  const { later, timer } = pending ?? {};
  clearTimeout(timer);
  pending = null;
  later?.();
}

// Take the latest shortcut back, and return the character that was typed for it.
function takeBackPending() {
  const { character, takeBack, timer } = pending;
  clearTimeout(timer);
  pending = null;
  takeBack?.();
  return character;
}

// Ignore the second click of two, which would land on whatever the first one brought up.
function ignoreDoubleClick(event) {
  if (!event.detail || !event.target.closest("button:not(#undo)")) return;
  const distance = Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY);
  const isSoon = event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK.milliseconds;
  lastClick = event;
  if (event.detail > 1 || (isSoon && distance < DOUBLE_CLICK.pixels)) {
    event.preventDefault();
    event.stopPropagation();
  }
}
