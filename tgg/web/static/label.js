// Keys and clicks become answers. A row shows as done only once the server has it on disk.

import { chooseClass, lookCloser } from "./dialogs.js";
import { byId, drawGroups, drawProgress, drawSuspects, labelsIn, markGroups } from "./view.js";

const POLL_MILLISECONDS = 2000;
const [picked, saving, drawn] = [new Set(), new Map(), {}];
const steps = JSON.parse(sessionStorage.steps ?? "[]");
let state = null, current = 0, waiting = false, problem = "", queue = Promise.resolve();

const isOpen = (row) => row.answer === null && !saving.has(row.key);
const group = () => (waiting ? null : state?.groups[current]);

// The picked rows; or else those of the group that are open; or else all of it.
function targets() {
  const rows = group()?.rows ?? [];
  return [rows.filter((row) => picked.has(row.key)), rows.filter(isOpen), rows].find((own) => own.length) ?? [];
}

// One request at a time, so that answers arrive in the order in which they were given.
function inTurn(work) {
  queue = queue.then(work).catch((error) => {
    const away = "The server does not answer. Start tgg label again: every label shown as done is saved.";
    problem = error instanceof TypeError ? away : error.message;
  });
  return (queue = queue.then(draw));
}

async function ask(path, body) {
  const sent = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body ? sent : {});
  const found = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(found.error ?? `The server failed (${response.status}). See its terminal.`);
  if (body || problem.startsWith("The server")) problem = "";
  if (found.refused?.length) problem = "Some of these rows were answered in another tab, and keep that answer.";
  return (state = found);
}

function changed(name, value) {
  const before = drawn[name];
  return (drawn[name] = JSON.stringify(value)) !== before;
}

function draw() {
  byId("message").textContent = problem || state?.problem || "";
  byId("message").hidden = !byId("message").textContent;
  if (!state) return;
  document.body.classList.toggle("several", state.several);
  if (changed("groups", state.groups.map((own) => [own.suggested, own.rows.map((row) => row.key)]))) {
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
  const open = state.groups.flatMap((own, at) => (own.rows.some(isOpen) ? [at] : []));
  current = open.find((at) => at >= current) ?? open[0] ?? current;
}

function remember(step) {
  step ? steps.push(step) : steps.pop();
  sessionStorage.steps = JSON.stringify(steps.slice(-200));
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
  inTurn(async () => {
    try {
      const answers = Object.fromEntries(keys.map((key) => [key, name]));
      const { refused, groups } = await ask("answers", { answers, expected });
      const after = { ...answers, ...byKey(groups) };
      const taken = keys.filter((key) => !refused.includes(key));
      const only = (all) => Object.fromEntries(taken.map((key) => [key, all[key]]));
      if (taken.length) remember({ answers: only(expected), expected: only(after) });
    } finally {
      keys.forEach((key) => saving.delete(key));
    }
    if (endsRound && state.groups.every((own) => own.rows.every((row) => row.answer !== null))) advance();
  });
  draw();
}

const byKey = (groups) => Object.fromEntries(groups.flatMap((own) => own.rows.map((row) => [row.key, row.answer])));

function advance() {
  if (waiting || !state) return;
  const { round } = state;
  waiting = true;
  inTurn(() => ask("next", { round }).finally(() => (waiting = false)));
  draw();
}

function undo() {
  inTurn(async () => {
    const step = steps.at(-1);
    if (!step) return;
    await ask("answers", step);
    remember(null);
    draw();
    const at = state.groups.findIndex((own) => own.rows.some((row) => row.key in step.answers));
    if (at >= 0) current = at;
  });
}

function choose() {
  const rows = targets();
  if (!rows.length) return;
  const { suggested } = group();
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
    if (!rows.length) return state.groups.some((own) => own.rows.some(isOpen)) ? moveOn() : saving.size || advance();
    group().suggested === null ? choose() : answer(rows, group().suggested);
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
  const action = /^[1-9]$/.test(key) ? () => toggle(group()?.rows[key - 1]) : ACTIONS[key];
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
document.querySelectorAll("footer button").forEach((own) => (own.onclick = () => act(own.dataset.key)));
byId("next").onclick = advance;

async function poll() {
  if (!document.hidden || !state) await inTurn(() => ask("state"));
  setTimeout(poll, POLL_MILLISECONDS);
}
poll();
