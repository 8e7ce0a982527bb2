"use strict";
// tables.py describes the data. Every string from it goes into a text node, never into markup.
// All that the reader has chosen is in the address's fragment, so that reloading, Back and sharing work.
const data = JSON.parse(document.getElementById("data").textContent);
const [GROUP, CAUSE, ADDRESS, NUMBER, NOTE, SOURCES, FILE, REQUESTED] = [0, 1, 2, 3, 4, 5, 6, 7];
const PAGE = 50;
const VIEWS = { cause: "By cause", folder: "By folder", page: "By page", host: "By host", all: "Every URL" };
const FILTERS = ["group", "cause", "page", "host", "folder"];
let state, shown, columns;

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

// Nothing is decoded into spaces or invisible characters, so that no URL can pose as another.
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

const parts = (url) => url.match(/^\w+:\/\/([^/]*)(.*)/s) ?? [url, url[0] === "/" ? data.site : "no host", url];
const short = (url) => (parts(url)[1] === data.site ? parts(url)[2] : url);
const plain = (text) => make("bdi", {}, text);
const soft = (...content) => make("div", { className: "soft" }, ...content);
const link = (url, text) => (/^https?:\/\//.test(url) ? make("a", { href: url, rel: "noreferrer" }, readable(text)) : plain(text));
const badge = (group) => make("span", { className: `badge ${data.groups[group].tone}` }, data.groups[group].name);
const place = ([page, line]) => short(data.pages[page]) + (line ? `:${line}` : "");
const pathOf = (row) => short(row[ADDRESS]).replace(/^\w+:\/\//, "").split("#")[0];

// Choosing rows.

// A word matches only from the start of a word, so "ok" does not find "broken".
function matcher(query) {
  const words = query.split(/\s+/).filter(Boolean).map((word) => {
    const start = /^[a-z]/i.test(word) ? "(?<![a-z])" : "";
    return new RegExp(start + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  });
  return words.length ? (text) => words.every((word) => word.test(text)) : null;
}

// The text that a search reads is kept on the row, which is faster to reach than an entry in a large Map.
const withReadable = (text) => (text.includes("%") ? `${text} ${readable(text)}` : text);
const sourceText = ([page, , written, text]) => withReadable(`${data.pages[page]} ${written} ${text}`);
const ownText = (row) => (row.own ??= withReadable(`${data.groups[row[GROUP]].name} ${data.causes[row[CAUSE]][0]} ${row[ADDRESS]} ${row[NOTE]}`));
const textOf = (row) => (row.searched ??= `${ownText(row)} ${row[SOURCES].map(sourceText).join(" ")}`);

// The folder or the script below the chosen folder, which is what a person could exclude.
function folderOf(row) {
  const path = pathOf(row), from = (state.folder ?? "/").length, end = path.slice(from).search(/[/?]/);
  return end < 0 ? (state.folder ?? path.slice(0, 1)) : path.slice(0, from + end + 1);
}

const KEYS = {
  group: (row) => [data.groups[row[GROUP]].name],
  cause: (row) => [data.causes[row[CAUSE]][0]],
  // A row that no page links to stands for itself.
  page: (row) => (row[SOURCES].length ? sourcesOf(row).map(([page]) => data.pages[page]) : [row[ADDRESS]]),
  host: (row) => [parts(row[ADDRESS])[1]],
  folder: (row) => [folderOf(row)],
};
const sourcesOf = (row) => (state.page ? row[SOURCES].filter(([page]) => data.pages[page] === state.page) : row[SOURCES]);
const passes = (row, name) => (name === "folder" ? pathOf(row).startsWith(state.folder) : KEYS[name](row).includes(state[name]));

function summed(rows, view, matches) {
  const totals = new Map();
  for (const row of rows) {
    const links = view === "page" ? 1 : sourcesOf(row).length;
    let keys = KEYS[view](row);
    // Where the search has found a row by some of its pages, the others do not count.
    if (view === "page" && matches && !matches(ownText(row)))
      keys = sourcesOf(row).filter((one) => matches(`${ownText(row)} ${sourceText(one)}`)).map(([page]) => data.pages[page]);
    let previous;
    for (const key of keys.toSorted()) {
      if (!totals.has(key)) totals.set(key, { key, worst: row[GROUP], row, urls: 0, links: 0, trouble: 0, bytes: 0, requests: 0 });
      const total = totals.get(key);
      total.worst = Math.min(total.worst, row[GROUP]);
      total.urls += key !== previous;
      previous = key;
      total.links += links;
      total.trouble += data.groups[row[GROUP]].mend ? links || 1 : 0;
      total.bytes += data.sizes ? (row[NUMBER] ?? 0) : 0;
      total.requests += row[REQUESTED] ?? 0;
    }
  }
  const heaviest = (a, b) => b.bytes - a.bytes || b.requests - a.requests;
  const worst = (a, b) => a.worst - b.worst || b.trouble - a.trouble || heaviest(a, b) || b.links - a.links;
  const most = (a, b) => b.trouble - a.trouble || b.urls - a.urls || worst(a, b);
  return [...totals.values()].sort({ folder: heaviest, cause: worst }[view] ?? most);
}

// Columns. Each has a name, a value to sort and save by, and what its cell shows.

function source(one) {
  const said = [one[2] && `as ${one[2]}`, one[3] && `“${one[3]}”`].filter(Boolean).join(" ");
  return [link(data.pages[one[0]], place(one)), ...(said ? [soft(plain(said))] : [])];
}

function sourceList(row) {
  const list = sourcesOf(row), matches = matcher(state.q ?? "");
  const first = (matches && list.find((one) => matches(sourceText(one)))) || list[0];
  if (list.length < 2) return first ? source(first) : [];
  const more = make("details", {}, make("summary", { className: "soft" }, `and ${count(list.length - 1)} more`));
  const fill = () => list.reduce((ul, one) => (one !== first && ul.append(make("li", {}, ...source(one))), ul), make("ul"));
  more.addEventListener("toggle", () => more.append(fill()), { once: true });
  return [...source(first), more];
}

function note(row) {
  const href = row[FILE] && data.copy + row[FILE].split("/").map(encodeURIComponent).join("/");
  return [...(href ? [make("div", {}, make("a", { href }, row[FILE]))] : []), ...(row[NOTE] ? [plain(row[NOTE])] : [])];
}

function rowColumns() {
  const [result, url, number, why, from] = data.columns;
  const figure = (row) => (row[NUMBER] === null ? [] : [data.sizes ? size(row[NUMBER]) : row[NUMBER]]);
  return [
    { name: result, role: "result", value: (row) => row[GROUP], text: (row) => KEYS.group(row)[0], cell: (row) => [badge(row[GROUP])] },
    { name: url, role: "name", value: (row) => row[ADDRESS], cell: (row) => [link(row[ADDRESS], short(row[ADDRESS]))] },
    { name: number, role: "number", value: (row) => row[NUMBER] ?? -1, text: (row) => row[NUMBER] ?? "", cell: figure },
    { name: why, role: "words", value: (row) => [row[FILE], row[NOTE]].filter(Boolean).join("; "), cell: note },
    { name: from, role: "words", value: (row) => -sourcesOf(row).length, text: (row) => sourcesOf(row).map(place).join(" "), cell: sourceList },
  ];
}

function totalColumns(view) {
  const opener = (total) => {
    const deeper = view === "folder" && total.key !== (state.folder ?? "/");
    const href = address({ [view]: total.key, view: deeper ? "folder" : "all" });
    const about = view === "cause" && data.causes[total.row[CAUSE]][1];
    return [make("a", { href }, plain(readable(short(total.key)))), ...(about ? [soft(plain(about))] : [])];
  };
  const figure = (name, field, show = count) => ({ name, role: "number", value: (t) => t[field], cell: (t) => (t[field] ? [show(t[field])] : []) });
  const worst = { name: "Worst", role: "result", value: (t) => t.worst, text: (t) => data.groups[t.worst].name, cell: (t) => [badge(t.worst)] };
  return [
    ...(view === "folder" ? [] : [view === "cause" ? { ...worst, name: data.columns[0] } : worst]),
    { name: view[0].toUpperCase() + view.slice(1), role: "name", value: (total) => total.key, cell: opener },
    ...(view === "page" || view === "host" ? [figure("To mend", "trouble")] : []),
    figure("URLs", "urls"),
    ...(data.sizes ? [figure("Requests", "requests"), figure("Size", "bytes", size)] : view === "page" ? [] : [figure("Links", "links")]),
  ];
}

// From the address to the page, and back.

function address(change) {
  const chosen = Object.entries({ ...state, n: null, sort: "view" in change ? null : state.sort, ...change });
  return "#" + new URLSearchParams(chosen.filter(([, value]) => value));
}

function go(change, how = "pushState") {
  history[how](null, "", address(change));
  select();
  toTop();
}

function toTop() {
  if ($("results").getBoundingClientRect().top < 0) $("results").scrollIntoView();
}

function ordered(rows, order) {
  const by = columns[Math.abs(order) - 1]?.value, sign = Math.sign(order);
  if (!by) return rows;
  const keyed = rows.map((row) => [by(row), row]);
  return keyed.sort((a, b) => sign * ((a[0] > b[0]) - (a[0] < b[0]))).map(([, row]) => row);
}

// The rows before the search are kept, so that a keystroke does not filter and sort them again.
let kept = {};
function unsearched(view, active, order) {
  const choice = address({ q: null, group: null });
  if (kept.choice !== choice) {
    const rows = data.rows.filter((row) => active.every((name) => name === "group" || passes(row, name)));
    kept = { choice, rows: view === "all" ? ordered(rows, order) : rows };
  }
  return kept.rows;
}

function select() {
  state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const view = data.views.includes(state.view) ? state.view : "cause";
  const matches = matcher(state.q ?? ""), active = FILTERS.filter((name) => state[name]), order = Number(state.sort);
  columns = view === "all" ? rowColumns() : totalColumns(view);
  shown = unsearched(view, active, order);
  if (matches) shown = shown.filter((row) => matches(textOf(row)));
  const sizes = sizesOf(shown);
  for (const tile of $("groups").children) tile.firstChild.textContent = count(sizes[tile.value]);
  if (state.group) shown = shown.filter((row) => data.groups[row[GROUP]].name === state.group);
  if (view !== "all") shown = ordered(summed(shown, view, matches), order);
  drawControls(view, active, order);
  drawRows();
}

function drawControls(view, active, order) {
  if ($("search").value !== (state.q ?? "")) $("search").value = state.q ?? "";
  [...$("views").children].forEach((button, index) => (button.ariaPressed = data.views[index] === view));
  for (const button of $("groups").children) button.ariaPressed = button.name === state.group;
  $("filters").replaceChildren(...active.map((name) => {
    const onclick = () => (go({ [name]: null }), $("search").focus({ preventScroll: true }));
    return make("button", { onclick, title: "Remove this filter" }, plain(`${name}: ${readable(short(state[name]))}`), " ×");
  }));
  const focused = [...$("head").querySelectorAll("button")].indexOf(document.activeElement);
  $("head").replaceChildren(...columns.map(({ name, role }, index) => {
    const sorted = Math.abs(order) === index + 1, first = role === "number" ? -index - 1 : index + 1;
    const ariaSort = sorted ? (order < 0 ? "descending" : "ascending") : null;
    return make("th", { scope: "col", className: role, ariaSort }, make("button", { onclick: () => go({ sort: sorted ? -order : first }) }, name));
  }));
  $("head").querySelectorAll("button")[focused]?.focus();
}

const lastPage = () => Math.max(0, Math.ceil(shown.length / PAGE) - 1);
const currentPage = () => Math.min(Math.max(0, parseInt(state.n) || 0), lastPage());

function drawRows() {
  const from = currentPage() * PAGE;
  const rows = shown.slice(from, from + PAGE).map((row) => make("tr", {}, ...columns.map(({ name, role, cell }) => {
    const element = make("td", { className: role }, ...cell(row));
    element.dataset.name = name;
    return element;
  })));
  $("rows").replaceChildren(...rows);
  $("count").textContent = shown.length ? `${count(from + 1)}–${count(from + rows.length)} of ${count(shown.length)}` : "0 rows";
  $("empty").hidden = shown.length > 0;
  for (const pager of document.querySelectorAll(".pager")) {
    pager.hidden = !lastPage();
    // Not "disabled", which would take the keyboard's focus away.
    pager.children[0].ariaDisabled = currentPage() === 0;
    pager.children[1].ariaDisabled = currentPage() === lastPage();
  }
}

// Every row that the filters let through, on all pages. No cell can be a formula.
function saveCsv() {
  const field = (value) => `"${String(value).replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r])/, "'").replaceAll('"', '""')}"`;
  const lines = [columns.map(({ name }) => name)].concat(shown.map((row) => columns.map(({ text, value }) => (text ?? value)(row))));
  const file = new Blob(["\ufeff", lines.map((line) => line.map(field).join(",") + "\r\n").join("")], { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: "report.csv" }).click();
}

const sizesOf = (rows) => rows.reduce((found, row) => (found[row[GROUP]]++, found), data.groups.map(() => 0));
const sizes = sizesOf(data.rows);
data.groups.forEach(({ name, tone }, group) => {
  const onclick = () => go({ group: state.group === name ? null : name });
  if (sizes[group]) $("groups").append(make("button", { className: `group ${tone}`, name, value: group, onclick }, make("b"), name));
});
$("views").append(...data.views.map((view) => make("button", { onclick: () => go({ view }) }, VIEWS[view])));
for (const pager of document.querySelectorAll(".pager"))
  [-1, 1].forEach((step, side) => (pager.children[side].onclick = () => {
    go({ n: Math.min(Math.max(0, currentPage() + step), lastPage()) }, "replaceState");
    document.querySelector(".pager").children[side].focus();
  }));
$("search").oninput = () => go({ q: $("search").value }, "replaceState");
$("save").onclick = saveCsv;
$("rows").onclick = (event) => {
  const href = event.target.closest("a")?.getAttribute("href");
  if (href?.[0] !== "#" || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", href);
  select();
  toTop();
  $("filters").lastChild.focus({ preventScroll: true });
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === $("search")) return;
  event.preventDefault();
  $("search").focus();
};
onpopstate = () => {
  select();
  if (document.activeElement === document.body) $("views").querySelector("[aria-pressed=true]").focus({ preventScroll: true });
};
select();
