"use strict";
// tables.py describes the data. Every string from it goes into a text node, never into markup.
const data = JSON.parse(document.getElementById("data").textContent);
const [GROUP, ADDRESS, KEY, NUMBER, NOTE, SOURCES] = [0, 1, 2, 3, 4, 5];
const COLUMNS = [GROUP, ADDRESS, NUMBER, NOTE, SOURCES];
const PAGE = 100;
const view = { group: null, key: null, column: GROUP, descending: false, page: 0 };
let shown = data.rows;

const $ = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function size(bytes) {
  const step = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return step ? `${(bytes / 1024 ** step).toFixed(1)} ${["", "KiB", "MiB", "GiB"][step]}` : `${bytes} B`;
}

// Only the path is decoded, and never into spaces or invisible characters, so that no URL can pose as another.
function readable(url) {
  return url.replace(/(%[89A-F][0-9A-F])+/g, (escapes) => {
    try {
      const text = decodeURIComponent(escapes);
      return /[\p{C}\p{Z}]/u.test(text) ? escapes : text;
    } catch {
      return escapes;
    }
  });
}

function link(url, text = url) {
  return /^https?:\/\//.test(url) ? make("a", { href: url, rel: "noreferrer" }, readable(text)) : make("bdi", {}, text);
}

function source([page, text]) {
  const url = data.pages[page];
  const [, host, path] = url.match(/^\w+:\/\/([^/]*)(.*)/s) ?? [];
  const label = text ? [make("div", { className: "soft" }, make("bdi", {}, text))] : [];
  return [link(url, host === data.site ? path : url), ...label];
}

function sources(list, words) {
  if (!list.length) return [];
  const first = list.find(([page, text]) => words.some((word) => `${data.pages[page]} ${text}`.toLowerCase().includes(word))) ?? list[0];
  if (list.length === 1) return source(first);
  const more = make("details", {}, make("summary", { className: "soft" }, `and ${count(list.length - 1)} more`));
  const others = () => list.filter((other) => other !== first).map((other) => make("li", {}, ...source(other)));
  more.addEventListener("toggle", () => others().reduce((ul, li) => (ul.append(li), ul), more.appendChild(make("ul"))), { once: true });
  return [...source(first), more];
}

const searchWords = () => $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
const texts = new Map();

function text(row) {
  if (!texts.has(row)) {
    const pages = row[SOURCES].map(([page, label]) => `${data.pages[page]} ${label}`).join(" ");
    const plain = `${data.groups[row[GROUP]].name} ${row[ADDRESS]} ${row[KEY]} ${data.sizes ? "" : (row[NUMBER] ?? "")} ${row[NOTE]} ${pages}`;
    texts.set(row, (plain.includes("%") ? `${plain} ${readable(plain)}` : plain).toLowerCase());
  }
  return texts.get(row);
}

function select(change = {}) {
  Object.assign(view, change, { page: 0 });
  const words = searchWords();
  const value = view.column === SOURCES ? (row) => row[SOURCES].length : (row) => row[view.column] ?? -1;
  const sign = view.descending ? -1 : 1;
  shown = data.rows
    .filter((row) => (view.group ?? row[GROUP]) === row[GROUP] && (view.key ?? row[KEY]) === row[KEY])
    .filter((row) => words.every((word) => text(row).includes(word)))
    .sort((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))));
  draw();
}

function draw() {
  const from = view.page * PAGE, words = searchWords();
  const rows = shown.slice(from, from + PAGE).map((row) => {
    const { name, tone } = data.groups[row[GROUP]];
    const number = row[NUMBER] === null ? [] : [data.sizes ? size(row[NUMBER]) : row[NUMBER]];
    const badge = make("span", { className: `badge ${tone}` }, name);
    const cells = [[badge], [link(row[ADDRESS])], number, row[NOTE] ? [make("bdi", {}, row[NOTE])] : [], sources(row[SOURCES], words)];
    return make("tr", {}, ...cells.map((content) => make("td", {}, ...content)));
  });
  $("rows").replaceChildren(...rows);
  $("count").textContent = shown.length ? `${count(from + 1)}–${count(from + rows.length)} of ${count(shown.length)}` : "0 rows";
  $("empty").hidden = shown.length > 0;
  $("clear").hidden = view.group === null && view.key === null && !words.length;
  // Not "disabled", which would take the keyboard's focus away.
  $("previous").ariaDisabled = view.page === 0;
  $("next").ariaDisabled = from + PAGE >= shown.length;
  [...$("groups").children].forEach((button, group) => (button.ariaPressed = view.group === group));
  [...$("bars").children].forEach((button, bar) => (button.ariaPressed = view.key === data.chart.bars[bar][0]));
  [...$("head").children].forEach((cell, index) => {
    cell.ariaSort = COLUMNS[index] !== view.column ? null : view.descending ? "descending" : "ascending";
  });
}

function turn(pages) {
  if (view.page + pages < 0 || (view.page + pages) * PAGE >= shown.length) return;
  view.page += pages;
  draw();
  const table = $("rows").closest("section");
  if (table.getBoundingClientRect().top < 0) table.scrollIntoView();
}

const toggle = (name, value) => () => select({ [name]: view[name] === value ? null : value });

document.title = `${data.title}: ${data.site}`;
for (const [id, words] of Object.entries({ kind: data.title, site: data.site, summary: data.summary, about: data.about }))
  $(id).textContent = words;
$("notes").append(...data.notes.map((note) => make("li", {}, note)));

data.groups.forEach(({ name, tone }, group) => {
  const rows = data.rows.filter((row) => row[GROUP] === group).length;
  const properties = { className: `group ${tone}`, disabled: !rows, onclick: toggle("group", group) };
  $("groups").append(make("button", properties, make("b", {}, count(rows)), name));
});

$("chart").hidden = !data.chart.bars.length;
$("chart-title").textContent = data.chart.title;
for (const [key, amount, files] of data.chart.bars) {
  const bar = make("i");
  bar.style.width = `${(100 * amount) / (data.chart.bars[0][1] || 1)}%`;
  const figure = data.sizes ? `${size(amount)} in ${count(files)}` : count(amount);
  $("bars").append(make("button", { className: "bar", onclick: toggle("key", key) }, make("span", {}, key), bar, make("span", {}, figure)));
}

COLUMNS.forEach((column, index) => {
  const first = column === NUMBER || column === SOURCES; // largest first
  const onclick = () => select({ column, descending: view.column === column ? !view.descending : first });
  $("head").append(make("th", { scope: "col" }, make("button", { onclick }, data.columns[index])));
});

$("search").oninput = () => select();
$("clear").onclick = () => {
  $("search").value = "";
  $("search").focus();
  select({ group: null, key: null });
};
$("previous").onclick = () => turn(-1);
$("next").onclick = () => turn(1);
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === $("search")) return;
  event.preventDefault();
  $("search").focus();
};
draw();
