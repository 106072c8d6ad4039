// Running tasks, in a tray that is always on the screen, and messages, beside the form that caused them.

import { byId, each, reveal, setText } from "./dom.js";
import { cancel } from "./visit.js";

const told = new Set(); // the ids of messages

export function showTasks(tabs) {
  const tasks = Object.entries(tabs).flatMap(([tab, state]) => state.tasks.map((task) => ({ tab, task })));
  each(byId("tasks"), "task", tasks, fillTask, ({ task }) => task.id);
}

function fillTask(element, { tab, task }) {
  setText(element.querySelector("span"), task.title);
  setText(element.querySelector("small"), howFar(task));
  const bar = element.querySelector("progress");
  bar.ariaLabel = task.title;
  if (task.progress?.done) bar.value = task.progress.done / task.progress.total;
  else bar.removeAttribute("value");
  element.querySelector("button").onclick = () => cancel(tab, task);
}

function howFar({ state, progress }) {
  if (state === "waiting") return "waits for your earlier request";
  if (state === "stopping") return "stops after this step";
  if (!progress) return "";
  if (progress.done === progress.total) return "finishing";
  const share = `${progress.done} of ${progress.total}`;
  if (!progress.seconds) return share;
  const left = progress.seconds < 90 ? `${5 * Math.ceil(progress.seconds / 5)} s` : `${Math.round(progress.seconds / 60)} min`;
  return `${share}, about ${left} left`;
}

/** A tab that is not open gets a dot, and shows its new messages once it is opened. */
export function showMessages(tab, messages, isOpen) {
  const list = byId(`${tab}-messages`);
  const fill = (element, { kind, text }) => {
    element.className = `message ${kind}`;
    element.role = kind === "note" ? "status" : "alert";
    setText(element, text);
  };
  each(list, "message", messages, fill, ({ id }) => id);

  const news = messages.filter(({ id }) => !told.has(id));
  document.querySelector(`nav [data-tab=${tab}]`).classList.toggle("news", !isOpen && news.length > 0);
  if (!isOpen || !news.length) return;
  news.forEach(({ id }) => told.add(id));
  pointAt(tab, news.find(({ field }) => field)?.field);
  reveal(list);
}

function pointAt(tab, name) {
  const fields = byId(`tab-${tab}`).querySelectorAll("[name], [data-field]");
  const field = [...fields].find((element) => (element.dataset.field ?? element.name) === name);
  if (!name || !field) return;
  field.closest("details")?.setAttribute("open", "");
  field.focus({ preventScroll: true });
}
