// Keys and clicks become answers. A row shows as done only once the server has it on disk.

import { chooseClass, lookCloser } from "./dialogs.js";
import { byId, drawGroups, drawProgress, drawSuspects, labelsIn, markGroups } from "./view.js";

const POLL_MILLISECONDS = 2000;
const NOTHING_LOST = "Every label shown as done is saved.";
const SERVER_STOPPED = `The server does not answer. Start tgg label again, and open its new address. ${NOTHING_LOST}`;
const SERVER_RESTARTED = `The server has restarted. Open the new address that tgg label printed. ${NOTHING_LOST}`;
const [picked, saving, drawn] = [new Set(), new Map(), {}];
const undoSteps = JSON.parse(sessionStorage.steps ?? "[]");
let state = null, current = 0, waiting = false, problem = "", queue = Promise.resolve();

const isOpen = (row) => row.answer === null && !saving.has(row.key);
const currentGroup = () => (waiting ? null : state?.groups[current]);

// The picked rows; or else those of the group that are open; or else all of it.
function targets() {
  const rows = currentGroup()?.rows ?? [];
  return [rows.filter((row) => picked.has(row.key)), rows.filter(isOpen), rows].find((choice) => choice.length) ?? [];
}

// One request at a time, so that answers arrive in the order in which they were given.
function enqueue(work) {
  queue = queue.then(work).catch((error) => {
    problem = error instanceof TypeError ? SERVER_STOPPED : error.message;
  });
  return (queue = queue.then(draw));
}

// Calls a route, by POST if there is a body. Every route answers with the whole state.
async function callServer(path, body) {
  const sent = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body ? sent : {});
  if (response.status === 403) throw new Error(SERVER_RESTARTED);
  const found = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(found.error ?? `The server failed (${response.status}). See its terminal.`);
  if (body || problem.startsWith("The server")) problem = "";
  if (found.refused?.length) problem = "Some of these rows were answered in another tab, and keep that answer.";
  return (state = found);
}

// Whether this part of the page differs from when it was last drawn.
function changed(name, value) {
  const before = drawn[name];
  return (drawn[name] = JSON.stringify(value)) !== before;
}

function draw() {
  byId("message").textContent = problem || state?.problem || "";
  byId("message").hidden = !byId("message").textContent;
  if (!state) return;
  document.body.classList.toggle("several", state.several);
  if (changed("groups", state.groups.map((group) => [group.suggested, group.rows.map((row) => row.key)]))) {
    drawGroups(state.groups, state.several, click);
    current = 0;
    picked.clear();
    moveOn();
  }
  if (changed("suspects", state.suspects)) drawSuspects(state.suspects, answer, lookCloser);
  if (changed("progress", [state.round, state.groups, state.progress])) drawProgress(state);
  markGroups(state.groups, current, picked, saving);
  if (changed("current", [current, drawn.groups])) byId("groups").children[current].scrollIntoView({ block: "nearest" });
  byId("groups").classList.toggle("waiting", waiting);
  byId("status").textContent = waiting || state.learning ? "Learning…" : saving.size ? "Saving…" : "Saved";
}

// To the nearest group, from this one on, that has an open row.
function moveOn() {
  const open = state.groups.flatMap((group, at) => (group.rows.some(isOpen) ? [at] : []));
  current = open.find((at) => at >= current) ?? open[0] ?? current;
}

// Adds a step to those that can be undone, or with none drops the last. They outlive a reload.
function remember(step) {
  step ? undoSteps.push(step) : undoSteps.pop();
  sessionStorage.steps = JSON.stringify(undoSteps.slice(-200));
}

function answer(rows, name) {
  if (!rows.length) return;
  const keys = rows.map((row) => row.key);
  const endsRound = rows.some(isOpen);
  // What this tab takes each answer to be, so that the server can tell if another has changed it.
  const expected = Object.fromEntries(rows.map((row) => [row.key, saving.get(row.key) ?? row.answer]));
  keys.forEach((key) => saving.set(key, name));
  picked.clear();
  moveOn();
  enqueue(async () => {
    try {
      const answers = Object.fromEntries(keys.map((key) => [key, name]));
      const { refused, groups } = await callServer("answers", { answers, expected });
      const after = { ...answers, ...answersByKey(groups) };
      const taken = keys.filter((key) => !refused.includes(key));
      const only = (all) => Object.fromEntries(taken.map((key) => [key, all[key]]));
      if (taken.length) remember({ answers: only(expected), expected: only(after) });
    } finally {
      keys.forEach((key) => saving.delete(key));
    }
    if (endsRound && state.groups.every((group) => group.rows.every((row) => row.answer !== null))) advance();
  });
  draw();
}

const answersByKey = (groups) => Object.fromEntries(groups.flatMap((group) => group.rows.map((row) => [row.key, row.answer])));

function advance() {
  if (waiting || !state) return;
  const { round } = state;
  waiting = true;
  enqueue(() => callServer("next", { round }).finally(() => (waiting = false)));
  draw();
}

function undo() {
  enqueue(async () => {
    const step = undoSteps.at(-1);
    if (!step) return;
    await callServer("answers", step);
    remember(null);
    draw();
    const at = state.groups.findIndex((group) => group.rows.some((row) => row.key in step.answers));
    if (at >= 0) current = at;
  });
}

function choose() {
  const rows = targets();
  if (!rows.length) return;
  const { suggested } = currentGroup();
  const ticked = state.several ? new Set(labelsIn(rows[0].answer || suggested)) : null;
  chooseClass(rows, state.classes, suggested, ticked, (name) => answer(rows, name));
}

function toggle(row) {
  if (row && !picked.delete(row.key)) picked.add(row.key);
}

function go(step) {
  current = Math.max(0, Math.min(state.groups.length - 1, current + step));
  picked.clear();
}

function click(at, row, twice) {
  if (at !== current) go(at - current);
  toggle(row);
  if (twice) lookCloser([row]);
  draw();
}

const ACTIONS = {
  // A group that is finished stays as it is, so that a key pressed once too often undoes no move.
  Enter() {
    const rows = targets().filter((row) => picked.has(row.key) || isOpen(row));
    if (!rows.length) return state.groups.some((group) => group.rows.some(isOpen)) ? moveOn() : saving.size || advance();
    currentGroup().suggested === null ? choose() : answer(rows, currentGroup().suggested);
  },
  m: choose,
  "/": choose,
  n: () => answer(targets(), "none"),
  s: () => answer(targets().filter((row) => picked.has(row.key) || isOpen(row)), ""),
  u: undo,
  z: () => targets().length && lookCloser(targets()),
  r: advance,
  Escape: () => picked.clear(),
  ArrowLeft: () => go(-1),
  ArrowUp: () => go(-1),
  ArrowRight: () => go(1),
  ArrowDown: () => go(1),
};

function act(key) {
  const action = /^[1-9]$/.test(key) ? () => toggle(currentGroup()?.rows[key - 1]) : ACTIONS[key];
  if (action && state) (action(), draw());
  return action;
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.closest("button") && ["Enter", " "].includes(event.key)) return;
  let key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.ctrlKey || event.metaKey) key = key === "z" ? "u" : "";
  // A key that is held down must not confirm rows that nobody has seen.
  if (event.repeat && !key.startsWith("Arrow")) return;
  if (act(key)) event.preventDefault();
});
// A clicked button keeps no focus, or Enter would press it again.
document.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
document.querySelectorAll("footer button").forEach((button) => (button.onclick = () => act(button.dataset.key)));
byId("next").onclick = advance;

async function poll() {
  if (!document.hidden || !state) await enqueue(() => callServer("state"));
  setTimeout(poll, POLL_MILLISECONDS);
}
poll();
