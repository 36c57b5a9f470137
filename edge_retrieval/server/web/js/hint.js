// The line above the controls, and what a screen reader is told.

import { byId } from "./dom.js";
import { sentence } from "./words.js";

// In the live view the advice can change with every frame. It stays long enough to be read, or to be heard out.
const READING_MS = 2000,
  LISTENING_MS = 8000;

let shownAt = -Infinity,
  spokenAt = -Infinity;

export function speak(text) {
  spokenAt = performance.now();
  if (byId("spoken").textContent !== text) byId("spoken").textContent = text;
}

export function showHint(text, { working = false, spoken = true } = {}) {
  const hint = byId("hint");
  shownAt = performance.now();
  hint.hidden = !text;
  hint.textContent = sentence(text);
  hint.toggleAttribute("data-working", working);
  if (text && spoken) speak(hint.textContent);
}

export function clearHint() {
  byId("hint").hidden = true;
}

/** For advice that is offered again and again. */
export function advise(text, { spoken = true } = {}) {
  const now = performance.now();
  if (now - shownAt > READING_MS) showHint(text, { spoken: spoken && now - spokenAt > LISTENING_MS });
}
