// The tab "Picture": the form that draws, edits and checks. stage.js shows the picture itself.

import { byId, each, reveal, setOptions, setTerms, setText, watcher } from "./dom.js";
import { drafts, enter, offerModels, onFiles, onSubmit, readingLine, remember, valuesOf } from "./forms.js";
import { tickRule } from "./rules.js";
import { showStage } from "./stage.js";
import { act, offer, upload } from "./visit.js";

const WORDING = {
  draw: { button: "Draw", label: "Describe a picture" },
  edit: { button: "Edit", label: "Say what to change" },
  check: { button: "Check", label: "Say what should be true" },
};
const form = byId("composer");
const { action, model, text, count, size } = form.elements;
const updateReading = readingLine("wish-reading", () => valuesOf(form));
let step; // the current one
let rules = [];

export function receive(files) {
  return upload("picture", "open", files);
}

export function render(state) {
  step = state.picture.step;
  rules = state.rules.rules;
  showStage(state.picture);
  followPicture(step?.picture.model);
  revealResult([step?.id, step?.picture.check?.id, step?.picture.objects]);
  updateForm();
}

/** Each action keeps its own text and model. Editing and checking go by the picture's model, until told. */
function chosenModel() {
  const able = offer.able[action.value];
  const wishes = [drafts.get(`model ${action.value}`), action.value !== "draw" && step?.picture.model];
  return wishes.find((role) => able.includes(role)) ?? able[0];
}

const followPicture = watcher(() => {
  drafts.set("model edit", "");
  drafts.set("model check", "");
});

const revealResult = watcher(() => {
  if (step?.verb === "Opened" && action.value === "draw") setAction("check");
  reveal(...["findings", "picture-toolbar", "frame", "verdict-summary"].map(byId));
});

function setAction(name) {
  action.value = name;
  [...action].find((radio) => radio.checked).dispatchEvent(new Event("input", { bubbles: true }));
}

function updateForm() {
  offerModels(model, action.value);
  model.value = chosenModel();
  const isDrawing = action.value === "draw";
  const usesDiffusion = model.value === "diffusion" && action.value !== "check";
  const examples = currentExamples();
  setText(byId("wish-label"), WORDING[action.value].label);
  setText(byId("go"), WORDING[action.value].button);
  setText(byId("advice"), advice());
  text.placeholder = examples.length ? `such as: ${examples[0]}` : "";
  byId("options").hidden = action.value === "check";
  byId("count-field").hidden = !isDrawing;
  byId("size-field").hidden = !isDrawing || usesDiffusion || offer.sizes.length < 2;
  byId("diffusion-fields").hidden = !usesDiffusion;
  byId("rule-choices").hidden = !usesDiffusion;
  byId("try").hidden = !examples.length;
  each(byId("examples"), "chip", examples, fillExample);
  each(byId("rule-ticks"), "tick", rules, fillRule, (rule) => rule.name);
  setText(byId("words-title"), `Words that this model (${offer.models[model.value].name}) knows`);
  setTerms(byId("words"), Object.entries(offer.models[model.value].words));
  updateReading();
}

function currentExamples() {
  if (action.value === "draw" || model.value !== "relations") return offer.models[model.value].examples;
  return step?.picture.suggestions[action.value] ?? [];
}

function advice() {
  if (action.value !== "draw" && !step) return "Draw or open a picture first.";
  if (model.value === "photos") return byId("album-advice").textContent;
  if (model.value === "diffusion") {
    const { things } = offer.models.diffusion.words;
    const known = things === "any" ? "" : ` This small model knows only: ${things}.`;
    if (action.value === "edit") return `It draws the whole picture again, so describe all that should be in it.${known}`;
    return action.value === "draw" ? `Relations such as “left of” steer the drawing.${known}` : known.trim();
  }
  if (action.value === "draw") return "";
  if (step.picture.model !== "relations") return "This model works only on pictures like those that it draws. Photographs can be checked, with the model “Photographs”.";
  return action.value === "edit" ? "Each edit builds on the picture as it is now. Undo takes it back." : "";
}

function fillExample(chip, example) {
  setText(chip, example);
  chip.onclick = () => {
    enter(text, example);
    form.requestSubmit();
  };
}

function fillRule(label, rule) {
  setText(label.querySelector("span"), rule.description ? `${rule.name}: ${rule.description}` : rule.name);
  tickRule(label.querySelector("input"), rule);
}

function restoreDrafts() {
  text.value = drafts.get(`text ${action.value}`) ?? "";
  count.value = drafts.get(`count ${chosenModel()}`) ?? offer.counts[chosenModel()] ?? 1;
}

form.addEventListener("input", ({ target }) => {
  if (target === text) drafts.set(`text ${action.value}`, text.value);
  if (target === count) drafts.set(`count ${model.value}`, count.value);
  if (target === model) drafts.set(`model ${action.value}`, model.value);
  if (target === model || target.name === "action") restoreDrafts();
  if (target.name) updateForm();
});

byId("draw-with-rules").addEventListener("click", () => {
  setAction("draw");
  enter(model, "diffusion");
});

addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z";
  const isTyping = event.target.matches("textarea, input[type=text], input[type=number]");
  if (!isUndo || isTyping || byId("tab-picture").hidden) return;
  event.preventDefault(); // or the browser also takes back what was last typed
  act("picture", event.shiftKey ? "redo" : "undo");
});

setOptions(size, offer.sizes.map((side) => [side, `${side} px`]));
size.value = offer.sizes.at(-1);
count.max = offer.limits.pictures;
remember(form, "action", "size", "seed", "steer", "negative");
restoreDrafts();
onSubmit(form, (values) => act("picture", values.action, values));
onFiles("picture-file", receive);
