// Draws the side of the page: progress, accuracy, labels in doubt, and the classes.

import { byId, content, element, inWords, many } from "./view.js";

const MOST_COUNTS = 500;
const CHART = { width: 260, height: 116, left: 34, right: 14, top: 8, bottom: 20 };
const quiet = (words) => element("p", { className: "quiet" }, words);

export function drawProgress({ round, groups, progress }, open) {
  const rows = groups.flatMap((group) => group.rows);
  const done = rows.filter((row) => row.answer !== null).length;
  byId("round").textContent = `Round ${round} · ${done} of ${rows.length}`;
  Object.assign(byId("done"), { max: rows.length || 1, value: done });
  byId("reading").hidden = progress.encoded === 1;
  byId("encoded").value = progress.encoded;
  byId("share").textContent = `${Math.floor(100 * progress.encoded)}% is encoded. Rounds come from that part.`;
  byId("note").textContent = progress.note;
  byId("accuracy").replaceChildren(...accuracy(progress));

  const counts = Object.entries(progress.counts).sort((one, other) => other[1] - one[1]);
  const bare = counts.filter(([, count]) => !count).length;
  const totals = [
    `${progress.labelled.toLocaleString("en")} of ${many(progress.pile, "row")}`,
    bare && `${bare} of ${counts.length} classes without a label`,
  ];
  byId("totals").textContent = totals.filter(Boolean).join(" · ");
  const aside = [["none", progress.of_no_class, "Of no class"], ["", progress.skipped, "Skipped"]];
  const lines = [...aside.filter(([, count]) => count), ...counts.slice(0, MOST_COUNTS)].map(([name, count, words]) => {
    const parts = [element("span", { className: words ? "quiet" : "" }, words ?? name), element("span", {}, `${count}`)];
    const button = element("button", { title: "See its rows", onclick: () => open(name, words ?? name) }, ...parts);
    button.style.setProperty("--share", `${words ? 0 : (100 * count) / (counts[0][1] || 1)}%`);
    return element("li", {}, button);
  });
  byId("counts").replaceChildren(...lines);
}

function accuracy({ estimate, curve }) {
  if (!estimate) return [quiet("Shown once the model has learned five of the rows that are drawn at random.")];
  const [middle, low, high] = [estimate.accuracy, estimate.low, estimate.high].map(Math.round);
  return [
    element("p", {}, element("b", {}, `${middle}%`), `likely ${low} to ${high}`),
    ...(curve.length > 1 ? [chart(curve)] : []),
    quiet(`A 95% interval, from ${estimate.rows} random rows, each judged without its label. Once the line is flat, more labels add little.`),
  ];
}

// Accuracy against labels, in the band of its interval.
function chart(curve) {
  const { width, height, left, right, top, bottom } = CHART;
  const floor = 10 * Math.floor(Math.min(...curve.map((point) => point.low)) / 10);
  const x = ({ labels }) => left + ((width - left - right) * (labels - curve[0].labels)) / (curve.at(-1).labels - curve[0].labels);
  const y = (value) => top + ((height - top - bottom) * (100 - value)) / (100 - floor);
  const line = (points, key) => points.map((point) => `${x(point)},${y(point[key])}`).join(" ");
  const said = curve.map((point) => `${Math.round(point.accuracy)}% at ${point.labels} labels`).join(", ");
  return shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": said },
    shape("polygon", { points: `${line(curve, "high")} ${line(curve.toReversed(), "low")}` }),
    shape("polyline", { points: line(curve, "accuracy") }),
    ...curve.map((point) => shape("circle", { cx: x(point), cy: y(point.accuracy), r: 3 })),
    ...curve.map((point, at) => shape("text", { x: x(point), y: height - 4, "text-anchor": "middle" }, `${point.labels}${at ? "" : " labels"}`)),
    ...[floor, 100].map((value) => shape("text", { x: left - 5, y: y(value) + 3, "text-anchor": "end" }, `${value}%`)),
  );
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

export function drawSuspects({ suspects, several }, answer, look) {
  const cards = suspects.map(({ suggested, rows: [row] }) => {
    const button = (verb, name) => element("button", { onclick: () => answer([row], name) }, `${verb} “${inWords(name, several)}”`);
    const shown = Object.assign(content(row), { onclick: () => look([row]) });
    return element("div", { className: "suspect" }, shown, button("Keep", row.answer), button("Make it", suggested));
  });
  byId("doubts").hidden = !cards.length;
  byId("suspects").replaceChildren(...cards);
}
