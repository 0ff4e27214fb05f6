// The dialogs: choosing a class, renaming or describing one, and the closer look at a row.

import { byId, content, element } from "./view.js";

const MOST_CHOICES = 9;
// Where letters start a name, a shortcut is its letter and then Enter.
const SHORTCUTS = { n: "None of these", s: "Skip", u: "Undo", y: "Redo", z: "Closer look", l: "More like this", f: "Search the pile", r: "Other rows" };
const folded = (name) => name.toLowerCase().replace(/[\s_]+/g, " ").trim();

// Names with every typed word in them: the exact one, those where each starts a word, the rest.
function matches(names, typed) {
  const words = typed.split(" ");
  const rank = (name) => (name === typed ? 0 : words.every((word) => ` ${name}`.includes(` ${word}`)) ? 1 : 2);
  const found = names.filter((name) => words.every((word) => folded(name).includes(word)));
  return found.sort((one, other) => rank(folded(one)) - rank(folded(other))).slice(0, MOST_CHOICES);
}

// Opens the chooser. `choicesFor` gives what is typed its choices, of which Enter takes the first.
function open(title, typed, choicesFor) {
  const [dialog, search] = [byId("chooser"), byId("search")];
  let choices, at;
  function take({ run, stays }) {
    if (!stays) return (dialog.close(), run());
    (run(), (search.value = ""), search.oninput(), search.focus());
  }
  function draw() {
    const lines = choices.map((choice, number) => {
      const properties = { id: `choice${number}`, role: "option", ariaSelected: `${number === at}`, className: choice.kind ?? "" };
      return element("li", { ...properties, onclick: () => take(choice) }, choice.words);
    });
    byId("choices").replaceChildren(...lines);
    byId("choices").hidden = !lines.length;
    lines.length ? search.setAttribute("aria-activedescendant", `choice${at}`) : search.removeAttribute("aria-activedescendant");
  }
  search.oninput = () => (([choices, at] = [choicesFor(search.value.trim()), 0]), draw());
  search.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: choices.length - 1 }[event.key];
    if (!dialog.open || event.isComposing || !choices.length || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) ((at = (at + step) % choices.length), draw());
    else if (!event.repeat) take(choices[at]);
  };
  byId("moving").textContent = title;
  search.value = typed;
  search.oninput();
  dialog.showModal();
}

// With several labels a row, `ticked` holds them. A choice ticks or unticks one, until "Save".
export function chooseClass(rows, { classes, suggested, ticked, typed, isToName, isSample, act }, chosen) {
  const likely = rows.flatMap((row) => row.guesses).filter((name) => classes.includes(name) && (ticked || name !== suggested));
  const names = [...new Set([...(ticked ?? []), ...likely, ...classes])];
  function choice(name, words, kind) {
    const tick = () => (ticked.delete(name) || ticked.add(name), names.includes(name) || names.unshift(name));
    return { words, kind, stays: Boolean(ticked), run: ticked ? tick : () => chosen(name) };
  }
  const known = (name) => choice(name, ticked ? `${ticked.has(name) ? "☑" : "☐"} ${name}` : name);
  const save = () => ({ words: `Save: ${[...ticked].join(" + ") || "no label"}`, run: () => chosen(JSON.stringify([...ticked])) });

  open(rows.length > 1 ? `${rows.length} rows` : (rows[0].text ?? rows[0].id), typed, (text) => {
    const key = folded(text), found = matches(names, key), choices = found.map(known);
    // Enter on an empty box files nothing, as it may be one Enter too many.
    if (!key) return [ticked ? save() : { words: "Type a name, or choose one with ↓", kind: "quiet", stays: true, run() {} }, ...choices];
    if (found.length && folded(found[0]) === key) return choices;
    const fresh = key === "none" ? choice("none", "None of these") : choice(text, `New ${ticked ? "label" : "class"} “${text}”`, "new");
    if (typed && Object.hasOwn(SHORTCUTS, key)) return [{ words: SHORTCUTS[key], run: () => act(key) }, fresh, ...choices];
    // M, pressed out of habit, has become the first letter.
    const meant = typed === "m" ? names.filter((name) => `m${folded(name)}` === key).map(known) : [];
    // "top up" may be meant as it stands, beside "top up failed". "top u" cannot be.
    const isWhole = (name) => key.split(" ").every((word) => folded(name).split(" ").includes(word));
    return !isSample && (isToName || found.some(isWhole)) ? [...meant, fresh, ...choices] : [...choices, fresh];
  });
}

export function chooseNewName(old, classes, chosen) {
  open(`A new name for “${old}”, or a class to merge it into`, "", (text) => {
    const others = matches(classes.filter((name) => name !== old), folded(text));
    const merges = others.map((name) => ({ words: `Merge into “${name}”`, run: () => chosen(name) }));
    if (!text) return [{ words: "Type a name, or choose one with ↓", kind: "quiet", stays: true, run() {} }, ...merges];
    const rename = { words: `Rename to “${text}”`, kind: "new", run: () => chosen(text) };
    return others.length && folded(others[0]) === folded(text) ? merges : [rename, ...merges];
  });
}

export function askDescription(name, descriptions, given) {
  const [dialog, input] = [byId("describer"), byId("description")];
  byId("described").textContent = `What is “${name}”?`;
  input.value = Object.hasOwn(descriptions, name) ? descriptions[name] : "";
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || !input.value.trim()) return;
    (event.preventDefault(), dialog.close(), given(input.value.trim()));
  };
  dialog.showModal();
}

export function lookCloser(rows) {
  const dialog = byId("closer");
  let at = 0;
  function draw() {
    const place = rows.length > 1 ? ` · ${at + 1} of ${rows.length}, ← → for the others` : "";
    dialog.replaceChildren(content(rows[at], true), element("p", { className: "quiet" }, rows[at].id + place));
  }
  dialog.onclick = () => dialog.close();
  dialog.onkeydown = (event) => {
    if (!dialog.open) return; // It keeps the focus for a moment after it closes.
    const step = { ArrowRight: 1, ArrowLeft: rows.length - 1 }[event.key];
    if (["z", "Z", " ", "Enter"].includes(event.key)) (event.preventDefault(), dialog.close());
    if (step) ((at = (at + step) % rows.length), draw());
  };
  draw();
  if (!dialog.open) dialog.showModal();
}
