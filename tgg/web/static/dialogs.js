// The search over class names, and the closer look at a row.

import { byId, content, element } from "./view.js";

const MOST_CHOICES = 9;
const folded = (name) => name.toLowerCase().replace(/[\s_]+/g, " ").trim();

// Names with every typed word in them: the exact one, those where each starts a word, the rest.
function matches(names, typed) {
  const words = typed.split(" ");
  const rank = (name) => (name === typed ? 0 : words.every((word) => ` ${name}`.includes(` ${word}`)) ? 1 : 2);
  const found = names.filter((name) => words.every((word) => folded(name).includes(word)));
  return found.sort((one, other) => rank(folded(one)) - rank(folded(other)));
}

// With several labels a row, `ticked` holds them. A choice ticks or unticks one, until "Save".
export function chooseClass(rows, classes, suggested, ticked, chosen) {
  const [dialog, search] = [byId("chooser"), byId("search")];
  const likely = rows.flatMap((row) => row.guesses).filter((name) => ticked || name !== suggested);
  const names = [...new Set([...(ticked ?? []), ...likely, ...classes])];
  let choices, at;

  function finish(name) {
    if (ticked && name !== null) {
      if (!ticked.delete(name)) ticked.add(name);
      if (!names.includes(name)) names.unshift(name);
      search.value = "";
      return (search.oninput(), search.focus());
    }
    dialog.close();
    chosen(ticked ? JSON.stringify([...ticked]) : name);
  }
  function draw() {
    const lines = choices.map(({ name, isNew }, number) => {
      const line = element("li", { role: "option", onclick: () => finish(name) });
      if (name === null) line.append(`Save: ${[...ticked].join(" + ") || "no label"}`);
      else if (isNew) line.append(`New ${ticked ? "label" : "class"} “${name}”`);
      else line.append(ticked ? `${ticked.has(name) ? "☑" : "☐"} ${name}` : name);
      return Object.assign(line, { ariaSelected: `${number === at}`, className: isNew ? "new" : "" });
    });
    byId("choices").replaceChildren(...lines);
  }
  search.oninput = () => {
    const typed = folded(search.value);
    choices = matches(names, typed).slice(0, MOST_CHOICES).map((name) => ({ name }));
    if (typed && !names.some((name) => folded(name) === typed)) {
      choices.push({ name: search.value.trim(), isNew: typed !== "none" });
    }
    if (ticked && !typed) choices.unshift({ name: null });
    at = 0;
    draw();
  };
  search.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: choices.length - 1 }[event.key];
    if (!dialog.open || event.isComposing || !choices.length || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (!step) return finish(choices[at].name);
    at = (at + step) % choices.length;
    draw();
  };
  byId("moving").textContent = rows.length > 1 ? `${rows.length} rows` : (rows[0].text ?? rows[0].id);
  search.value = "";
  search.oninput();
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
