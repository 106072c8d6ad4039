// Small helpers for the page. Text only ever goes in through textContent and attributes, so it stays text.

export const byId = (id) => document.getElementById(id);

/** Leaves equal text alone, so that a screen reader does not repeat it and a selection is not lost. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setImage(image, source, description = "") {
  if (image.getAttribute("src") !== source) image.src = source;
  image.alt = description;
}

/**
 * Gives `container` one copy of a template for each item, and has `fill` bring each up to date.
 * An element stays for as long as its key does, and so keeps the focus and what was typed in it.
 */
export function each(container, template, items, fill, keyOf = (item, index) => index) {
  const keys = items.map((item, index) => String(keyOf(item, index)));
  const existing = new Map([...container.children].map((element) => [element.dataset.key, element]));
  for (const [key, element] of existing) {
    if (!keys.includes(key)) element.remove();
  }
  keys.forEach((key, index) => {
    const element = existing.get(key) ?? byId(`${template}-template`).content.firstElementChild.cloneNode(true);
    element.dataset.key = key;
    fill(element, items[index], index);
    if (container.children[index] !== element) container.insertBefore(element, container.children[index] ?? null);
  });
}

/** `options` are pairs of a value and its label. */
export function setOptions(select, options) {
  const fill = (option, [value, label]) => {
    option.value = value;
    setText(option, label);
  };
  each(select, "option", options, fill, ([value]) => value);
}

export function setTerms(list, pairs) {
  each(list, "term", pairs, (row, [term, meaning]) => {
    setText(row.querySelector("dt"), term);
    setText(row.querySelector("dd"), meaning);
  });
}

const MARKS = new Map([
  [true, { sign: "✓", word: "holds" }],
  [false, { sign: "✕", word: "fails" }],
  [null, { sign: "?", word: "unchecked" }],
]);

export function setMark(element, holds) {
  const { sign, word } = MARKS.get(holds);
  setText(element, sign);
  element.className = `mark ${word}`;
  element.ariaLabel = word;
}

export function setVerdicts(list, verdicts) {
  each(list, "verdict", verdicts, (item, { holds, statement, reason }) => {
    setMark(item.querySelector(".mark"), holds);
    setText(item.querySelector("span"), statement);
    setText(item.querySelector("small"), reason);
  });
}

export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** Scrolls no further than it must. If not all of the elements fit on the screen, the later ones win. */
export function reveal(...elements) {
  for (const element of elements) element.scrollIntoView({ block: "nearest" });
}

/** Calls `onChange` when given another value than the last time. The first value is no change. */
export function watcher(onChange) {
  let last;
  return (value) => {
    const now = JSON.stringify(value ?? null);
    const hasChanged = last !== undefined && now !== last;
    last = now;
    if (hasChanged) onChange(value);
  };
}
