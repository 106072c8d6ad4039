// What all forms do: keep what was typed over a reload, submit on Enter, and say how a text is read.

import { byId, setOptions, setText } from "./dom.js";
import { call, offer } from "./visit.js";

const TYPING_MS = 250;

export const drafts = {
  get: (key) => sessionStorage.getItem(`draft ${key}`),
  set: (key, value) => sessionStorage.setItem(`draft ${key}`, value),
};

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

/** Sets a field as if it had been typed in. */
export function enter(field, value) {
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

/** `field` is an input, a select or a group of radio buttons in `form`. */
export function remember(form, ...names) {
  for (const name of names) {
    const key = `${form.id} ${name}`;
    const field = form.elements[name];
    field.value = drafts.get(key) ?? field.value;
    form.addEventListener("input", () => drafts.set(key, field.value));
  }
}

export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    // On a phone, this puts away the keyboard that would cover the result.
    if (matchMedia("(pointer: coarse)").matches) document.activeElement.blur();
    action(valuesOf(form));
  });
  form.addEventListener("keydown", (event) => {
    const isEnter = event.key === "Enter" && !event.shiftKey && !event.isComposing;
    if (isEnter && event.target.matches("textarea")) {
      event.preventDefault();
      if (!event.repeat) form.requestSubmit();
    }
  });
}

export function offerModels(select, action) {
  setOptions(select, offer.able[action].map((role) => [role, offer.models[role].title]));
}

/** Returns a function to call whenever the form's values may have changed. */
export function readingLine(id, currentValues) {
  const line = byId(id);
  let asked;
  let timer;

  async function ask(values) {
    // A lost connection is told when the form is sent.
    const { reading, problem } = await call("POST", "api/reading", values).catch(() => ({}));
    if (JSON.stringify(values) !== asked) return;
    setText(line, reading ? `Read as: ${reading}` : (problem ?? ""));
    line.className = reading ? "reading" : "reading unread";
  }

  return () => {
    const { action, model, text, steer } = currentValues();
    const values = { action, model, text, steer };
    if (JSON.stringify(values) === asked) return;
    asked = JSON.stringify(values);
    clearTimeout(timer);
    line.classList.add("stale");
    if (text.trim()) timer = setTimeout(ask, TYPING_MS, values);
    else setText(line, "");
  };
}

/** Calls `receive` with the files that are chosen in a file input. */
export function onFiles(id, receive) {
  const input = byId(id);
  input.addEventListener("change", () => {
    receive([...input.files]);
    input.value = ""; // so that the same file can be chosen again
  });
}
