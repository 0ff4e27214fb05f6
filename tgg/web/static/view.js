// Draws the page from the server's state. Users' names and texts only ever become text nodes.

export const byId = (id) => document.getElementById(id);
const many = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
const MOST_COUNTS = 500;

// An answer of several labels is joined by ";", or is a list where a name holds one.
export function labelsIn(answer) {
  if (!answer || answer === "none") return [];
  return answer.startsWith('["') ? JSON.parse(answer) : answer.split(";");
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function content(row, large = false) {
  if (!row.photo) return element("p", {}, row.text ?? `Row ${row.id}`);
  return element("img", { src: `photo/${row.key}${large ? "?large=1" : ""}`, alt: row.id });
}

// Built once for a round, so that photos do not flicker as answers come in.
export function drawGroups(groups, several, click) {
  const cards = groups.map((group, at) => {
    const rows = group.rows.map((row, number) => {
      const hint = element("kbd", {}, `${number + 1}`);
      const made = element("div", { className: "row", title: row.id }, hint, content(row));
      made.append(element("span", { className: "answer" }));
      made.dataset.key = row.key;
      made.onclick = (event) => (event.stopPropagation(), click(at, row, event.detail > 1));
      return made;
    });
    const labels = several && group.suggested && (labelsIn(group.suggested).join(" + ") || "No label");
    const asking = several ? "A new label? Give these theirs" : "A new class? Name it";
    const title = element("h3", {}, labels || (group.suggested ?? asking));
    const card = element("section", { onclick: () => click(at) }, title);
    card.append(element("div", { className: "rows" }, ...rows));
    card.classList.add("group", group.rows[0].photo ? "photos" : "texts");
    card.classList.toggle("strange", group.suggested === null);
    return card;
  });
  const end = element("p", { className: "end" }, "Every row of the pile has an answer.");
  byId("groups").replaceChildren(...(cards.length ? cards : [end]));
}

export function markGroups(groups, current, picked, saving) {
  groups.forEach((group, at) => {
    const card = byId("groups").children[at];
    card.classList.toggle("current", at === current);
    card.classList.toggle("finished", group.rows.every((row) => row.answer !== null));
    card.querySelectorAll(".row").forEach((made, number) => {
      const { key, answer } = group.rows[number];
      made.classList.toggle("picked", picked.has(key));
      made.classList.toggle("saving", saving.has(key));
      made.classList.toggle("done", answer !== null);
      const kind = answer === group.suggested ? "" : ["", "none"].includes(answer) ? "aside" : "moved";
      const words = { "": "✓", aside: answer ? "none of these" : "skipped", moved: `→ ${answer}` };
      Object.assign(made.lastChild, { className: `answer ${kind}`, hidden: answer === null });
      made.lastChild.textContent = words[kind];
    });
  });
}

export function drawProgress({ round, groups, progress }) {
  const rows = groups.flatMap((group) => group.rows);
  const done = rows.filter((row) => row.answer !== null).length;
  byId("round").textContent = `Round ${round} · ${done} of ${rows.length}`;
  Object.assign(byId("done"), { max: rows.length || 1, value: done });
  byId("note").textContent = progress.note;
  byId("accuracy").replaceChildren(...accuracy(progress.estimate));

  const counts = Object.entries(progress.counts).sort((one, other) => other[1] - one[1]);
  const bare = counts.filter(([, count]) => !count).length;
  const totals = [
    `${progress.labelled.toLocaleString("en")} of ${many(progress.pile, "row")}`,
    progress.of_no_class && `${progress.of_no_class} of no class`,
    progress.skipped && `${progress.skipped} skipped`,
    bare && `${bare} of ${counts.length} classes without a label`,
  ];
  byId("totals").textContent = totals.filter(Boolean).join(" · ");
  const lines = counts.slice(0, MOST_COUNTS).map(([name, count]) => {
    const line = element("li", {}, element("span", {}, name), element("span", {}, `${count}`));
    line.style.setProperty("--share", `${(100 * count) / (counts[0][1] || 1)}%`);
    return line;
  });
  byId("counts").replaceChildren(...lines);
}

function accuracy(estimate) {
  const quiet = (words) => element("p", { className: "quiet" }, words);
  if (!estimate) return [quiet("Shown once five of the rows that are drawn at random have labels.")];
  const [middle, low, high] = [estimate.accuracy, estimate.low, estimate.high].map(Math.round);
  const [span, mark] = [element("i"), element("i")];
  Object.assign(span.style, { left: `${low}%`, right: `${100 - high}%` });
  mark.style.left = `${middle}%`;
  return [
    element("p", {}, element("b", {}, `${middle}%`), `likely ${low} to ${high}`),
    element("div", { className: "range" }, span, mark),
    quiet(`A 95% interval, from the last ${estimate.rows} rows that were drawn at random.`),
  ];
}

export function drawSuspects(suspects, answer, look) {
  const cards = suspects.map(({ suggested, rows: [row] }) => {
    const button = (words, name) => element("button", { onclick: () => answer([row], name) }, words);
    const shown = Object.assign(content(row), { onclick: () => look([row]) });
    const choices = [button(`Keep “${row.answer}”`, row.answer), button(`Make it “${suggested}”`, suggested)];
    return element("div", { className: "suspect" }, shown, ...choices);
  });
  byId("doubts").hidden = !cards.length;
  byId("suspects").replaceChildren(...cards);
}
