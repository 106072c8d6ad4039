// The tab "Many photos": search them for one sentence, or score each against its own.

import { byId, counted, each, reveal, setImage, setTerms, setText, setVerdicts, watcher } from "./dom.js";
import { drafts, enter, offerModels, onFiles, onSubmit, readingLine, remember, valuesOf } from "./forms.js";
import { act, offer, upload } from "./visit.js";

const form = byId("album-form");
const { job, model, text } = form.elements;
const updateReading = readingLine("query-reading", () => ({ ...valuesOf(form), action: "album" }));
const revealOutcome = watcher((outcome) => outcome && reveal(byId("album"), byId("outcome"), byId("album-toolbar")));

export function receive(files) {
  return upload("album", "add", files);
}

export function render({ album: { photos, outcome } }) {
  byId("album-empty").hidden = photos.length > 0;
  byId("album-toolbar").hidden = !photos.length;
  setText(byId("album-count"), counted(photos.length, "photo"));
  each(byId("album"), "tile", photos, fillTile, (photo) => photo.url);
  showOutcome(outcome);
  revealOutcome(outcome);
}

function fillTile(tile, { url, name, thumbnail, sentences, rows }) {
  setImage(tile.querySelector("img"), thumbnail, name);
  setText(tile.querySelector(".name"), name);
  tile.querySelector(".thumb").onclick = async () => {
    await act("album", "open", { photo: url });
    location.hash = "picture";
  };
  const remove = tile.querySelector(".remove");
  remove.ariaLabel = `Remove ${name}`;
  remove.onclick = () => act("album", "remove", { photo: url });

  const field = tile.querySelector("textarea");
  field.name = url;
  field.ariaLabel = `Sentences for ${name}`;
  field.oninput = () => drafts.set(url, field.value);
  const wanted = drafts.get(url) ?? sentences;
  if (field.value !== wanted) field.value = wanted;

  const verdictOf = ({ holds, text, reason }) => ({ holds, statement: text, reason: holds ? "" : reason.replace(`${name}: `, "") });
  setVerdicts(tile.querySelector(".verdicts"), rows.map(verdictOf));
}

function showOutcome(outcome) {
  byId("outcome").hidden = !outcome;
  if (!outcome) return;
  const { holds, judged, unjudged, reading, figures = [], note, url } = outcome;
  const summary = reading ? `It holds in ${holds} of ${counted(judged, "photo")}` : `${holds} of ${counted(judged, "sentence")} hold`;
  const order = reading ? `Read as: ${reading}. The best matches come first. ` : "";
  setText(byId("outcome-summary"), unjudged ? `${summary}, and ${unjudged} could not be judged` : summary);
  setText(byId("outcome-legend"), `${order}✓ holds, ✕ fails, ? could not be judged. A click on a photo opens it.`);
  byId("figures-part").hidden = !figures.length;
  setTerms(byId("figures"), figures);
  setText(byId("figures-note"), `Brackets hold 95% confidence intervals. ${note}`);
  byId("album-save").href = url;
}

function updateForm() {
  const isSearch = job.value === "search";
  byId("search-fields").hidden = !isSearch;
  byId("score-advice").hidden = isSearch;
  byId("album-advice").hidden = model.value !== "photos";
  byId("album").classList.toggle("searched", isSearch);
  setText(byId("album-go"), isSearch ? "Search" : "Score");
  text.placeholder = `such as: ${offer.models[model.value].examples[0] ?? ""}`;
  updateReading();
}

offerModels(model, "album");
remember(form, "job", "model", "text");
updateForm();
form.addEventListener("input", updateForm);
onSubmit(form, (values) => {
  const fields = [...byId("album").querySelectorAll("textarea")];
  act("album", values.job, { ...values, ...Object.fromEntries(fields.map((field) => [field.name, field.value])) });
});
onFiles("album-files", receive);
byId("album-clear").onclick = () => act("album", "clear");
byId("album-example").hidden = !offer.able.album.includes("relations");
byId("album-example").onclick = () => {
  enter(model, "relations");
  enter(text, text.value || offer.models.relations.examples[0] || "");
  act("album", "example");
};
