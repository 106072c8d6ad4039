// The tab "Rules": learn one from photos, open one from a file, and compare pictures with and without.

import { byId, each, reveal, setImage, setText, watcher } from "./dom.js";
import { enter, onFiles, onSubmit, remember } from "./forms.js";
import { act, offer, upload } from "./visit.js";

const lesson = byId("lesson");
const comparer = byId("comparer");
const revealRules = watcher(() => reveal(byId("rule-list").lastElementChild ?? byId("rule-list")));
const revealComparison = watcher(() => isComparing && reveal(byId("pairs"), byId("comparison-title")));
let isComparing = false; // the comparison that follows a learning must not push its verdict off the screen

export function receive(files) {
  return upload("rules", "add", files);
}

export async function openRules(files) {
  await upload("rules", "load", files);
  if (byId("rules-messages").children.length) location.hash = "rules"; // to see the refusal
}

export function render({ rules: { photos, rules, comparison } }) {
  each(byId("lesson-photos"), "thumbnail", photos, fillThumbnail, (photo) => photo.url);
  byId("lesson-clear").hidden = !photos.length;
  byId("no-rules").hidden = rules.length > 0;
  comparer.hidden = !rules.length;
  each(byId("rule-list"), "rule", rules, fillRule, (rule) => rule.name);
  byId("comparison").hidden = !comparison;
  if (comparison) {
    setText(byId("comparison-title"), `“${comparison.text}”, without and with ${comparison.rules.join(" and ")}`);
    each(byId("pairs"), "pair", comparison.pairs, fillPair);
  }
  revealRules(rules.length);
  revealComparison(comparison);
}

function fillThumbnail(element, { url, name, thumbnail }) {
  setImage(element.querySelector("img"), thumbnail, name);
  element.title = name;
  const remove = element.querySelector("button");
  remove.ariaLabel = `Remove ${name}`;
  remove.onclick = () => act("rules", "remove", { photo: url });
}

export function tickRule(box, rule) {
  // Until the server has heard of a click, its state must not take the click back.
  if (box.dataset.used !== String(rule.used)) box.checked = rule.used;
  box.dataset.used = rule.used;
  box.onchange = () => act("rules", "use", { rule: rule.name, used: box.checked });
}

function fillRule(item, rule) {
  tickRule(item.querySelector("input"), rule);
  setText(item.querySelector("b"), rule.name);
  setText(item.querySelector(".words"), rule.description ?? "");
  const verdict = item.querySelector(".message");
  setText(verdict, rule.verdict);
  verdict.className = `message ${{ true: "success", false: "warning", null: "note" }[rule.took]}`;
  item.querySelector("a").href = rule.url;
  item.querySelector("a").ariaLabel = `Save ${rule.name}`;
}

function fillPair(element, pair) {
  ["without", "with"].forEach((side, index) => {
    const link = element.children[index];
    link.href = pair[side];
    setImage(link.querySelector("img"), pair[side], `Seed ${pair.seed}`);
  });
}

each(byId("lessons"), "chip", Object.entries(offer.lessons), (chip, [key, example]) => {
  setText(chip, `Example: ${example.title}`);
  chip.onclick = () => {
    enter(lesson.elements.scene, example.scene);
    enter(lesson.elements.description, example.description);
    act("rules", "example", { lesson: key });
  };
});

lesson.elements.steps.value = offer.steps;
comparer.elements.count.value = offer.counts.diffusion;
remember(lesson, "scene", "description", "steps");
remember(comparer, "text", "count", "seed");
onSubmit(lesson, (values) => {
  isComparing = false;
  act("rules", "learn", values);
});
onSubmit(comparer, (values) => {
  isComparing = true;
  act("rules", "compare", values);
});
onFiles("lesson-files", receive);
onFiles("rule-file", openRules);
byId("lesson-clear").onclick = () => act("rules", "clear");
