// Joins the tabs to the visit, and handles what belongs to the whole page.

import * as album from "./album.js";
import { byId } from "./dom.js";
import * as picture from "./picture.js";
import * as rules from "./rules.js";
import { showMessages, showTasks } from "./status.js";
import { connect, restart } from "./visit.js";

const TABS = { picture, album, rules };
let state;

const openTab = () => Object.keys(TABS).find((name) => location.hash === `#${name}`) ?? "picture";

function render(latest = state) {
  state = latest;
  if (!state) return; // a tab was chosen before the server's first answer
  document.querySelector("main").hidden = false;
  for (const name of Object.keys(TABS)) {
    byId(`tab-${name}`).hidden = name !== openTab();
    document.querySelector(`nav [data-tab=${name}]`).ariaCurrent = name === openTab() ? "page" : null;
  }
  showTasks(state);
  for (const [name, tab] of Object.entries(TABS)) {
    tab.render(state);
    showMessages(name, state[name].messages, name === openTab());
  }
}

function receive(event, files) {
  if (!files.length) return;
  event.preventDefault();
  if ([...files].every((file) => file.name.endsWith(".safetensors"))) rules.openRules([...files]);
  else TABS[openTab()].receive([...files]);
}

addEventListener("hashchange", () => {
  scrollTo(0, 0);
  render();
});
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => receive(event, event.dataTransfer.files));
addEventListener("paste", (event) => {
  // Text that is copied from a document often comes with a picture of itself.
  if (!event.clipboardData.types.includes("text/plain")) receive(event, event.clipboardData.files);
});
addEventListener("click", (event) => byId(event.target.dataset?.picks)?.click());
byId("restart").onclick = () => confirm("Delete all your pictures, photos and rules here?") && restart();

// A double click asks once, even if the first request is done before the second click.
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target.closest("form button:not([type=button]), .chip")) {
    event.preventDefault();
    event.stopPropagation();
  }
}
addEventListener("click", ignoreSecondClick, { capture: true });

await connect(render);
