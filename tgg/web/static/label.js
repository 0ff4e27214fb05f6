// Keys and clicks become answers. A row shows as done only once the server has it on disk.

import { askDescription, chooseClass, chooseNewName, lookCloser } from "./dialogs.js";
import { call, inTurn } from "./server.js";
import { drawProgress, drawSuspects } from "./sidebar.js";
import { byId, drawGroups, drawList, labelsIn, markGroups } from "./view.js";

const POLL_MILLISECONDS = 2000, ROWS_AT_ONCE = 60;
// Nobody has read a group this soon after it came up: by a confirmation, or in any other way.
const BOUNCE_MILLISECONDS = 250, READING_MILLISECONDS = 700;
const [picked, saving, drawn] = [new Set(), new Map(), {}];
// `list` is a class's rows or a search's hits, shown in place of the round.
let state = null, list = null, current = 0, busy = "", deafUntil = 0, lastClick = [0];
let message = "", lostContact = "", isUnsaved = false, noticesRead = 0;

const groups = () => (list ? [{ suggested: null, rows: list.rows.slice(0, list.count) }] : state.groups);
const currentGroup = () => (busy ? null : groups()[current]);
const answerOf = (row) => state.answers[row.key] ?? null;
const isOpen = (row) => !saving.has(row.key) && (list ? list.isSearch && !answerOf(row) : answerOf(row) === null);
const isToName = () => !list && currentGroup()?.suggested === null && currentGroup().rows.some(isOpen);
const holdEnter = (time) => (deafUntil = Math.max(deafUntil, performance.now() + time));

// The picked rows, or else those of the group that are open. A finished row changes only if picked.
function targets() {
  const rows = currentGroup()?.rows ?? [];
  return picked.size ? rows.filter((row) => picked.has(row.key)) : rows.filter(isOpen);
}

// Does `work` in its turn. While it is `doing` something, the rows take no keys.
async function request(work, doing = "") {
  busy = doing || busy;
  draw();
  const error = await inTurn(async () => ((message = ""), work()));
  if (doing) busy = "";
  message = error || message;
  draw();
  return !error;
}

// Whether this part of the page differs from when it was last drawn.
function changed(name, value) {
  const before = drawn[name];
  return (drawn[name] = JSON.stringify(value)) !== before;
}

function draw(scrolls = true) {
  const notices = state?.notices.slice(noticesRead) ?? [];
  byId("message").textContent = lostContact || [message, state?.problem, ...notices].filter(Boolean).join(" ");
  byId("message").hidden = !byId("message").textContent;
  if (!state) return;
  document.body.classList.toggle("several", state.several);
  document.body.classList.toggle("sample", state.sample);
  if (!state.meanings) byId("way").querySelector("[value=meaning]")?.remove();
  if (changed("groups", [list?.title, groups().map((group) => [group.suggested, group.rows.map((row) => row.key)])])) {
    drawGroups(groups(), state, list, click);
    if (changed("source", [list?.title, list || state.round].map(String))) picked.clear();
    if (!list) picked.clear();
    current = 0;
    moveOn();
    if (drawn.current) holdEnter(READING_MILLISECONDS);
  }
  drawList(list, state, picked.size, ROWS_AT_ONCE);
  if (changed("suspects", state.suspects)) drawSuspects(state, answer, lookCloser);
  if (changed("progress", [state.round, state.groups, state.progress])) drawProgress(state, openAnswer);
  markGroups(groups(), list?.answer, state, current, picked, saving);
  if (changed("current", [current, list?.title, list || drawn.groups].map(String)) && scrolls) {
    (list ? byId("list") : byId("groups").children[current]).scrollIntoView({ block: "nearest" });
  }
  document.body.classList.toggle("naming", isToName());
  byId("confirm").textContent = isToName() ? "Type a name" : list ? "Give a class" : "Confirm";
  byId("groups").ariaBusy = `${Boolean(busy)}`;
  const saved = saving.size ? "Saving…" : isUnsaved ? "Not saved" : state.learning && !state.sample ? "Learning…" : "Saved";
  byId("status").textContent = busy || saved;
  byId("status").classList.toggle("failed", isUnsaved);
}

// To the nearest group, from this one on, that has an open row.
function moveOn() {
  const open = groups().flatMap((group, at) => (group.rows.some(isOpen) ? [at] : []));
  current = open.find((at) => at >= current) ?? open[0] ?? current;
}

async function answer(rows, name) {
  if (!rows.length) return;
  const keys = rows.map((row) => row.key), mayEndRound = !list && rows.some(isOpen);
  // What this tab takes each answer to be, so that the server can tell if another has changed it.
  const expected = Object.fromEntries(rows.map((row) => [row.key, saving.get(row.key) ?? answerOf(row)]));
  keys.forEach((key) => saving.set(key, name));
  picked.clear();
  moveOn();
  await request(async () => {
    isUnsaved = true;
    try {
      state = await call("answers", { answers: Object.fromEntries(keys.map((key) => [key, name])), expected });
    } finally {
      keys.forEach((key) => saving.delete(key));
    }
    isUnsaved = false;
    if (state.refused.length) message = "Some of these rows were answered in another tab, and keep that answer.";
    else if (mayEndRound && !saving.size && state.groups.every((group) => group.rows.every((row) => row.answer !== null))) advance();
  });
}

function advance() {
  if (busy) return;
  const { round, notices } = state;
  [list, noticesRead] = [null, notices.length];
  request(async () => (state = await call("next", { round })), "Learning…");
}

function takeBack(direction) {
  request(async () => {
    const visible = list ? groups()[0].rows.map((row) => row.key) : [];
    const { step } = (state = await call(`steps/${direction}`, { visible }));
    const done = direction === "undo" ? "undone" : "done again";
    if (!step) return (message = `This tab has nothing to ${direction}. Open a class on the right to change an earlier label.`);
    if (step.what || !step.keys.every((key) => visible.includes(key))) list = null;
    if (step.what) message = `${step.what} is ${done}.`;
    else if (!step.keys.length) message = "Those rows were changed elsewhere since, and stay as they are.";
    draw();
    const at = groups().findIndex((group) => group.rows.some((row) => step.keys.includes(row.key)));
    if (at >= 0) go(at - current);
    byId("groups").querySelector(`[data-key="${step.keys[0]}"]`)?.scrollIntoView({ block: "nearest" });
  });
}

async function loadList(path, properties) {
  list = { count: ROWS_AT_ONCE, ...properties, rows: (await call(path)).rows };
  picked.clear();
}

const loadAnswer = (answer, title) => loadList(`rows?${new URLSearchParams({ answer })}`, { answer, title });
const openAnswer = (answer, title) => request(() => loadAnswer(answer, title), "Opening…");

function search(way, text, title) {
  const properties = { title, isSearch: true, again: () => search(way, text, title) };
  request(() => loadList(`search/${way}?${new URLSearchParams({ text })}`, properties), "Searching…");
}

function changeClass(change, text) {
  const name = list.answer, now = change === "rename" ? text : name;
  request(async () => {
    state = await call(`classes/${change}`, { name, text });
    await loadAnswer(now, now);
  }, "Learning…");
}

// `typed` is the first letter of a name, if that is what opened it.
function choose(typed = "") {
  const rows = targets().length || list ? targets() : (currentGroup()?.rows ?? []);
  if (!rows.length) return void (message = list ? "Pick the rows first: click them, or press A for all." : message);
  const { suggested } = currentGroup();
  const ticked = state.several ? new Set(labelsIn(answerOf(rows[0]) || suggested)) : null;
  const options = { classes: state.classes, suggested, ticked, typed, isToName: isToName(), isSample: state.sample, act };
  chooseClass(rows, options, (name) => (holdEnter(READING_MILLISECONDS), answer(rows, name)));
}

function toggle(row) {
  if (row && !picked.delete(row.key)) picked.add(row.key);
}

function go(step) {
  current = Math.max(0, Math.min(groups().length - 1, current + step));
  picked.clear();
}

// Nothing scrolls under the pointer, and a double click leaves the picks as it found them.
function click(at, row, twice) {
  if (busy) return;
  [at, row] = lastClick = twice ? lastClick : [at, row];
  if (at !== current) go(at - current);
  toggle(row);
  if (twice) lookCloser([row]);
  draw(false);
}

const ACTIONS = {
  Enter() {
    if (busy || performance.now() < deafUntil) return;
    if (list || (targets().length && currentGroup().suggested === null)) return choose();
    holdEnter(BOUNCE_MILLISECONDS);
    if (targets().length) return answer(targets(), currentGroup().suggested);
    state.groups.some((group) => group.rows.some(isOpen)) ? moveOn() : saving.size || advance();
  },
  m: () => choose(),
  "/": () => choose(),
  n: () => answer(targets(), "none"),
  s: () => answer(targets(), ""),
  u: () => takeBack("undo"),
  y: () => takeBack("redo"),
  z: () => currentGroup()?.rows.length && lookCloser(targets().length ? targets() : currentGroup().rows),
  l() {
    const row = targets()[0] ?? currentGroup()?.rows[0];
    if (row) search("like", row.key, `Like “${(row.text ?? row.id).slice(0, 80)}”`);
  },
  a: () => currentGroup()?.rows.forEach((row) => picked.add(row.key)),
  f: () => byId("query").select(),
  r: () => (list?.again ?? advance)(),
  Escape() {
    [message, noticesRead] = ["", state.notices.length];
    picked.size ? picked.clear() : (list = null);
  },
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
  if (!state || event.defaultPrevented || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.closest("#finder") || (event.target.closest("button") && ["Enter", " "].includes(event.key))) return;
  let key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.ctrlKey || event.metaKey) key = { z: event.shiftKey ? "y" : "u", y: "y" }[key] ?? "";
  // On a group that asks for a name, a letter starts that name, and is no shortcut.
  else if (isToName() && /^\p{L}$/u.test(event.key)) return (event.preventDefault(), choose(event.key));
  if (list && key.startsWith("Arrow")) return;
  // A key that is held down must not confirm rows that nobody has seen.
  if (event.repeat && !key.startsWith("Arrow")) return;
  if (act(key)) event.preventDefault();
});
// A clicked button keeps no focus, or Enter would press it again.
document.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
document.querySelectorAll("button[data-key]").forEach((button) => (button.onclick = () => act(button.dataset.key)));
byId("list").querySelector("button").onclick = () => (picked.clear(), act("Escape"));
byId("next").onclick = () => act("r");
byId("more").onclick = () => (list.again ? list.again() : ((list.count += ROWS_AT_ONCE), draw(false)));
byId("rename").onclick = () => chooseNewName(list.answer, state.classes, (name) => changeClass("rename", name));
byId("describe").onclick = () => askDescription(list.answer, state.descriptions, (text) => changeClass("describe", text));
byId("finder").onkeydown = (event) => {
  const text = byId("query").value.trim(), way = byId("way").value;
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  (event.preventDefault(), event.target.blur());
  if (event.key === "Enter" && text) search(way, text, `“${text}”, by its ${way}`);
};

async function poll() {
  if (!document.hidden || !state) lostContact = await inTurn(async () => (state = await call("state")));
  draw();
  setTimeout(poll, POLL_MILLISECONDS);
}
poll();
