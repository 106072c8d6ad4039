// The connection to the server, which holds the visit. The page only shows the latest state that it was sent.

import { byId } from "./dom.js";

const RETRY_MS = 1500;
const GONE = 410;

let latest;
let timer;
let isFollowing = false;
let onChange;
const sending = new Map(); // for each tab, the end of its line of calls
const problems = new Map(); // for each tab, what the server never heard of
const uploads = new Map(); // for each tab, how far its files are

export const offer = await call("GET", "api/models");

export async function call(method, address, body) {
  const response = await fetch(address, { method, body: body instanceof File ? body : JSON.stringify(body) });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

/** Takes up this browser tab's visit, or begins one. `listener` is given every new state. */
export async function connect(listener) {
  onChange = listener;
  latest = { id: sessionStorage.getItem("visit"), version: -1 };
  await (latest.id ? refresh() : begin());
  addEventListener("pagehide", () => navigator.sendBeacon(`${base()}/leave`));
  addEventListener("pageshow", (event) => event.persisted && refresh());
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}

const base = () => `api/visits/${latest.id}`;
const isBusy = () => Object.values(latest.tabs ?? {}).some((tab) => tab.tasks.length);

async function begin() {
  const state = await call("POST", "api/visits");
  sessionStorage.setItem("visit", state.id);
  latest = state;
  accept(state);
}

export async function restart() {
  await call("DELETE", base());
  sessionStorage.clear();
  location.reload();
}

async function refresh(address = base()) {
  clearTimeout(timer);
  try {
    accept(await call("GET", address));
  } catch (error) {
    if (error.status === GONE) {
      complain("picture", "Your earlier work is gone, since the playground was restarted or a day has passed.");
      return begin();
    }
    byId("offline").hidden = false;
    timer = setTimeout(refresh, RETRY_MS);
  }
}

function accept(state) {
  if (state.id === latest.id && state.version > latest.version) latest = state;
  byId("offline").hidden = true;
  announce();
  follow();
}

/** The server answers "next" the moment that a task ends, so a quick one never waits for a timer. */
async function follow() {
  if (isFollowing) return;
  isFollowing = true;
  try {
    while (byId("offline").hidden && isBusy()) await refresh(`${base()}/next`);
  } finally {
    isFollowing = false;
  }
}

function announce() {
  if (!latest.tabs) return;
  const tabs = Object.entries(latest.tabs).map(([name, tab]) => {
    const messages = [...tab.messages, ...(problems.get(name) ?? [])];
    const tasks = uploads.has(name) ? [...tab.tasks, uploads.get(name)] : tab.tasks;
    return [name, { ...tab, messages, tasks }];
  });
  onChange(Object.fromEntries(tabs));
}

function complain(tab, text) {
  const problem = { id: crypto.randomUUID(), kind: "error", text };
  problems.set(tab, [...(problems.get(tab) ?? []), problem]);
  announce();
}

async function send(tab, method, action, body) {
  try {
    accept(await call(method, `${base()}/${tab}/${action}`, body));
  } catch (error) {
    const what = body instanceof File ? body.name : "That";
    const why = error.status ? error.message : "There is no connection to the playground.";
    complain(tab, `${what} was not sent. ${why}`);
    await refresh();
  }
}

/** A tab's calls reach the server in the order in which they were made. */
function inLine(tab, work) {
  problems.delete(tab);
  sending.set(tab, (sending.get(tab) ?? Promise.resolve()).then(work));
  return sending.get(tab);
}

export const act = (tab, action, values = {}) => inLine(tab, () => send(tab, "POST", action, values));

export function cancel(tab, task) {
  if (task === uploads.get(tab)) task.state = "stopping";
  else send(tab, "POST", "cancel", { task: task.id });
}

export function upload(tab, receiver, files) {
  return inLine(tab, async () => {
    const progress = { done: 0, total: files.length };
    const task = { id: `upload-${tab}`, title: "Adding files", state: "running", progress };
    uploads.set(tab, task);
    await send(tab, "POST", "dismiss", {});
    for (const file of files) {
      if (task.state === "stopping") break;
      if (file.size > offer.limits.file) {
        complain(tab, `${file.name} is larger than the limit of ${offer.limits.file / 1e6} MB.`);
      } else {
        await send(tab, "PUT", `${receiver}?${new URLSearchParams({ name: file.name })}`, file);
      }
      progress.done += 1;
    }
    uploads.delete(tab);
    announce();
  });
}
