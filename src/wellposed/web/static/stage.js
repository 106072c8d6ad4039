// The current picture, with its verdict, its fellow drawings and its history.

import { byId, each, setImage, setMark, setText, setVerdicts, watcher } from "./dom.js";
import { act, offer } from "./visit.js";

const COLORS = 8; // style.css has so many for boxes

export function showStage({ step, steps, canUndo, canRedo }) {
  byId("welcome").hidden = Boolean(step);
  byId("current").hidden = !step;
  byId("history").hidden = steps.length < 2;
  // Unlike `disabled`, this leaves the keyboard's focus on the button.
  byId("undo").ariaDisabled = !canUndo;
  byId("redo").ariaDisabled = !canRedo;
  if (!step) return;

  const { picture } = step;
  setText(byId("step-verb"), step.verb);
  setText(byId("step-text"), step.text);
  each(byId("step-notes"), "line", step.notes, setText);
  showPicture(picture, step.text);
  showVerdict(picture.check);
  showObjects(picture);

  byId("variants").hidden = step.variants.length < 2;
  each(byId("variants"), "variant", step.variants, (button, variant, index) => {
    setImage(button.querySelector("img"), variant.thumbnail, `Seed ${variant.seed}`);
    setMark(button.querySelector(".mark"), variant.holds);
    button.querySelector(".mark").hidden = variant.holds === null;
    button.ariaPressed = index === step.chosen;
    button.onclick = () => act("picture", "choose", { step: step.id, index });
  });

  byId("attention-part").hidden = !picture.attention.length;
  each(byId("attention"), "map", picture.attention, (image, { noun, url }) => {
    setImage(image, url, `Attention for ${noun}`);
  });

  const fillStep = (button, { id, verb, text, thumbnail }) => {
    setImage(button.querySelector("img"), thumbnail);
    setText(button.querySelector("small"), text);
    button.title = `${verb}: ${text}`;
    button.ariaPressed = id === step.id;
    button.onclick = () => act("picture", "go", { step: id });
  };
  each(byId("steps"), "step", steps, fillStep, ({ id }) => id);
  showNewest(steps.at(-1).id);
}

const showNewest = watcher(() => byId("steps").scrollTo({ left: byId("steps").scrollWidth }));

function showPicture({ url, preview, name, size, seed, marks }, description) {
  const [width, height] = size;
  byId("frame").style.setProperty("--ratio", width / height);
  setImage(byId("shown"), preview, description);
  byId("save").href = url;
  byId("save").title = `Save as ${name}`;
  setText(byId("file-facts"), `${width} × ${height}${seed === null ? "" : `, seed ${seed}`}`);
  byId("boxes-choice").hidden = !marks.length;
  each(byId("boxes"), "box", marks, (element, { label, box }, index) => {
    const [left, top, right, bottom] = box.map((share) => 100 * Math.min(1, Math.max(0, share)));
    element.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
    element.dataset.color = index % COLORS;
    element.classList.toggle("at-top", top < 8);
    element.classList.toggle("at-right", left > 60);
    setText(element.firstElementChild, label);
  });
}

function showVerdict(check) {
  byId("verdict").hidden = !check;
  if (!check) return;
  const { holds, verdicts, reading, remark, asked } = check;
  const summary = byId("verdict-summary");
  setText(byId("verdict-source"), asked ? "Your check" : "The model's own check");
  setText(summary, inShort(check));
  summary.dataset.holds = holds;
  setVerdicts(byId("verdicts"), verdicts);
  setText(byId("verdict-remark"), remark);
  setText(byId("verdict-reading"), `Read as: ${reading}`);
  byId("verdict-legend").hidden = holds === null;
}

function inShort({ holds, verdicts }) {
  if (holds === null) return "Not checked";
  if (verdicts.length === 1) return holds ? "It holds" : "It fails";
  const right = verdicts.filter((verdict) => verdict.holds).length;
  return `${right} of ${verdicts.length} statements ${right === 1 ? "holds" : "hold"}`;
}

function showObjects({ objects, model }) {
  byId("found").hidden = !objects;
  byId("describe").hidden = Boolean(objects) || !offer.able.describe.includes(model);
  byId("no-objects").hidden = objects?.length > 0;
  each(byId("objects"), "object", objects ?? [], (item, { name, relations }, index) => {
    item.dataset.color = index % COLORS;
    setText(item.querySelector("b"), String(index + 1));
    setText(item.querySelector("span"), relations.length ? `${name}: ${relations.join("; ")}` : name);
  });
}

for (const action of ["undo", "redo", "describe"]) byId(action).onclick = () => act("picture", action);
