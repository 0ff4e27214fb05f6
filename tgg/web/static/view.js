// Draws the rows from the server's state. Users' names and texts only ever become text nodes.

export const byId = (id) => document.getElementById(id);
export const many = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

// An answer of several labels is joined by ";", or is a list where a name holds one.
export function labelsIn(answer) {
  if (!answer || answer === "none") return [];
  return answer.startsWith('["') ? JSON.parse(answer) : answer.split(";");
}

export const inWords = (answer, several) => (several ? labelsIn(answer).join(" + ") || "No label" : answer);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function content(row, large = false) {
  if (!row.photo) return element("p", { dir: "auto" }, row.text ?? `Row ${row.id}`);
  return element("img", { src: `photo/${row.key}${large ? "?large=1" : ""}`, alt: row.id });
}

// Built once for a round or a list, so that photos do not flicker as answers come in.
export function drawGroups(groups, { several, sample }, list, click) {
  const cards = groups.filter((group) => group.rows.length).map((group, at) => {
    const rows = group.rows.map((row, number) => {
      const hint = element("kbd", { className: number < 9 ? "" : "unused" }, `${(number + 1) % 10}`);
      const made = element("div", { className: "row", title: row.id }, hint, content(row));
      made.append(element("span", { className: "answer" }));
      made.dataset.key = row.key;
      made.onclick = (event) => (event.stopPropagation(), click(at, row, event.detail === 2));
      return made;
    });
    const questions = sample ? ["Which class?", "Which labels?"] : ["A new class? Name it", "A new label? Give these theirs"];
    const asking = questions[Number(several)];
    const title = !list && element("h3", {}, group.suggested === null ? asking : inWords(group.suggested, several));
    const card = element("section", { onclick: () => click(at) }, title, element("div", { className: "rows" }, ...rows));
    card.classList.add("group", group.rows[0].photo ? "photos" : "texts");
    card.classList.toggle("strange", !list && group.suggested === null);
    card.classList.toggle("listed", Boolean(list));
    return card;
  });
  const end = element("p", { className: "end" }, list ? "There is no such row." : "Every row that has been read has an answer.");
  byId("groups").replaceChildren(...(cards.length ? cards : [end]));
}

// In a list of the rows with some answer, `listed`, only those that have another by now are marked.
export function markGroups(groups, listed, { answers, several }, current, picked, saving) {
  const isListed = (answer) => answer === listed || (several && labelsIn(answer).includes(listed));
  groups.forEach((group, at) => {
    const card = byId("groups").children[at];
    card.classList.toggle("current", at === current);
    card.classList.toggle("finished", listed === undefined && group.rows.every((row) => row.key in answers));
    card.querySelectorAll(".row").forEach((made, number) => {
      const { key } = group.rows[number], answer = answers[key];
      const isDone = answer !== undefined && !isListed(answer);
      made.classList.toggle("picked", picked.has(key));
      made.classList.toggle("saving", saving.has(key));
      made.classList.toggle("done", isDone);
      const kind = answer === group.suggested ? "" : ["", "none"].includes(answer) ? "aside" : "moved";
      const words = { "": "✓", aside: answer ? "none of these" : "skipped", moved: `${isDone ? "→ " : ""}${inWords(answer, several)}` };
      Object.assign(made.lastChild, { className: `answer ${kind}`, hidden: !isDone && !(several && labelsIn(answer).length > 1) });
      made.lastChild.textContent = words[kind];
    });
  });
}

export function drawList(list, { classes, descriptions, meanings, progress }, picks, rowsAtOnce) {
  const left = list ? list.rows.length - list.count : 0;
  byId("list").hidden = !list;
  byId("more").hidden = !(left > 0 || (list?.isSearch && list.rows.length));
  if (!list) return;
  const isClass = classes.includes(list.answer);
  byId("title").textContent = list.title;
  byId("rename").hidden = !isClass;
  byId("describe").hidden = !(isClass && meanings);
  byId("more").textContent = list.isSearch ? "Search again, without the labelled ones" : `Show ${Math.min(left, rowsAtOnce)} more`;
  const elsewhere = isClass ? progress.counts[list.answer] - list.rows.length : 0;
  const about = [
    list.isSearch ? `${many(list.rows.length, "row")} with no label.` : `${many(list.rows.length, "row")}, the least likely first.`,
    picks ? `${picks} picked.` : list.isSearch ? "Enter labels them all, or those that you pick." : "Pick some to move them.",
    list.isSearch && progress.encoded < 1 && "Only words can be found in rows that are not read yet.",
    elsewhere > 0 && `The model has ${elsewhere} more that are not in this pile.`,
    Object.hasOwn(descriptions, list.answer) && `Described as “${descriptions[list.answer]}”`,
  ];
  byId("about").textContent = about.filter(Boolean).join(" ");
}
