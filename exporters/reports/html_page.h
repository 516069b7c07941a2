#pragma once

// The style and the script of the page. html_report.cpp puts the data between the two.

#include <string_view>

namespace shaper {

inline constexpr std::string_view html_before_data = R"html(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>circle-shaper report</title>
<style>
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --text: #1c2330; --faint: #5d6778;
        --line: #dde1e8; --accent: #c2410c; --bar: #dbe7fb; --tone: 72% }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151b; --card: #1b2029; --text: #e3e7ee; --faint: #98a2b3; --line: #313947;
          --accent: #fb923c; --bar: #27395a; --tone: 42% }
}
* { box-sizing: border-box }
body { margin: 0 auto; padding: 8px 24px 48px; max-width: 1280px; background: var(--page);
       color: var(--text); font: 14px/1.45 system-ui, sans-serif }
h1 { font-size: 22px; margin: 24px 0 12px; overflow-wrap: anywhere }
h2 { font-size: 14px; margin: 0 0 6px; overflow-wrap: anywhere }
p { margin: 0 0 8px; color: var(--faint) }
section { background: var(--card); border: 1px solid var(--line); border-radius: 8px;
          padding: 12px 16px; margin-bottom: 12px; break-inside: avoid }
.cards { columns: 2 460px; column-gap: 12px; margin-bottom: 12px }
.scroll { overflow: auto }
.cards .scroll { max-height: 320px }
table { border-collapse: collapse }
td { font: 12.5px/1.5 ui-monospace, monospace; padding: 2px 8px; vertical-align: top;
     overflow-wrap: anywhere }
.cards td:first-child { padding-left: 0; width: max-content; min-width: 24ch; max-width: 36ch }
.cards td[colspan] { max-width: none }
.operators { width: 100%; min-width: 760px }
.operators tr { border-bottom: 1px solid var(--line) }
.operators td:nth-child(-n+2) { white-space: nowrap }
.operators td:nth-child(n+4) > div { width: max-content; max-width: 30ch }
.operators td.amount > div { margin-left: auto }
.operators td:nth-child(3) { width: 100%; min-width: 16ch; max-width: 0; overflow: hidden;
                             text-overflow: ellipsis; white-space: nowrap }
.operators tr:hover td:nth-child(3) { color: var(--accent) }
th { padding: 0; text-align: left }
th button { all: unset; cursor: pointer; padding: 6px 8px; font-weight: 600; white-space: nowrap }
th button:focus-visible { outline: 2px solid var(--accent) }
th[aria-sort=ascending] button::after { content: " \2191" }
th[aria-sort=descending] button::after { content: " \2193" }
.amount { text-align: right }
td.amount { background: linear-gradient(to left, var(--bar) var(--share), transparent 0) }
input, select, .more { font: inherit; padding: 4px 8px; margin: 4px 0 8px; max-width: 100% }
input { width: 32ch }
canvas { display: block; width: 100%; height: 380px; cursor: crosshair }
.pointed { min-height: 3em; margin: 6px 0 0; font: 12.5px/1.5 ui-monospace, monospace;
           white-space: pre-wrap; overflow-wrap: anywhere }
</style>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="data">)html";

inline constexpr std::string_view html_after_data = R"html(</script>
<body>
<script>
"use strict";
const grouped = n => n.toLocaleString("en-US");
const largest = (items, of) => items.reduce((most, item) => Math.max(most, of(item)), 0);

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  if (className) element.className = className;
  return element;
}

function card(parent, title) {
  const section = add(parent, "section");
  add(section, "h2", title);
  return section;
}

function showSection(parent, {title, rows}) {
  const most = 1000;
  const table = add(add(card(parent, title), "div", "", "scroll"), "table");
  const more = rows.length > most ? [[`and ${grouped(rows.length - most)} more`, ""]] : [];
  for (const [left, right] of [...rows.slice(0, most), ...more]) {
    const row = add(table, "tr");
    const first = add(row, "td", left);
    if (right) add(row, "td", right); else first.colSpan = 2;
  }
}

function showOperators(parent, graph) {
  const page = 200;
  const columns = {index: "#", kind: "Operator", name: "Result", shape: "Shape", macs: "MACs",
                   weights: "Weight bytes", alive: "Bytes alive"};
  const amounts = new Map(["macs", "weights", "alive"].map(
      key => [key, largest(graph.operators, op => op[key][1]) || 1]));
  const section = card(parent, `Operators (${grouped(graph.operators.length)})`);
  if (graph.sizes) add(section, "p", `Formulas are sorted by their values at ${graph.sizes}.`);
  const filter = add(section, "input");
  filter.type = "search";
  filter.placeholder = filter.ariaLabel = "Filter by operator or name";
  const table = add(add(section, "div", "", "scroll"), "table", "", "operators");
  const head = add(add(table, "thead"), "tr");
  const body = add(table, "tbody");
  const more = add(section, "button", "", "more");
  let sortKey = "index", direction = 1, rows = [];

  function extend() {
    for (const op of rows.slice(body.rows.length, body.rows.length + page)) {
      const row = add(body, "tr");
      for (const key in columns) {
        const cell = add(row, "td");
        if (key == "name") {
          cell.textContent = cell.title = op.name;
        } else if (amounts.has(key)) {
          add(cell, "div", op[key][0]);
          cell.className = "amount";
          cell.style.setProperty("--share", `${100 * Math.max(op[key][1], 0) / amounts.get(key)}%`);
        } else {
          add(cell, "div", op[key]);
        }
      }
    }
    more.hidden = body.rows.length == rows.length;
    more.textContent = `Show more (${grouped(rows.length - body.rows.length)} left)`;
  }

  function refill() {
    const value = op => amounts.has(sortKey) ? op[sortKey][1] : op[sortKey];
    const wanted = filter.value.toLowerCase();
    rows = graph.operators.filter(op => `${op.kind} ${op.name}`.toLowerCase().includes(wanted));
    rows.sort((a, b) => direction * ((value(a) > value(b)) - (value(a) < value(b))));
    const order = direction > 0 ? "ascending" : "descending";
    Object.keys(columns).forEach((key, i) => head.cells[i].ariaSort = key == sortKey ? order : null);
    body.replaceChildren();
    extend();
  }

  for (const key in columns) {
    add(add(head, "th", "", amounts.has(key) ? "amount" : ""), "button", columns[key]).onclick = () => {
      direction = key == sortKey ? -direction : amounts.has(key) ? -1 : 1;
      sortKey = key;
      refill();
    };
  }
  filter.oninput = refill;
  more.onclick = extend;
  refill();
}

// Tensors without a place are stacked at each operator, the longest-lived lowest. Where operators
// share a pixel, the fullest stands for them.
function stacked(graph, from, to, pixels) {
  const tensors = graph.blocks.filter(b => b.bytes > 0).sort((a, b) => b.last - a.last);
  const step = Math.ceil((to - from) / pixels), latest = new Map(), pieces = [];
  for (let first = from; first < to; first += step) {
    const last = Math.min(first + step, to) - 1;
    let at = first, offset = 0;
    for (let i = first; i <= last; ++i)
      if (graph.operators[i].alive[1] > graph.operators[at].alive[1]) at = i;
    for (const tensor of tensors) {
      if (tensor.last < at) break;
      if (tensor.first > at) continue;
      const piece = latest.get(tensor);
      if (piece?.offset === offset) {
        piece.last = last;
      } else {
        pieces.push({tensor, first, last, offset});
        latest.set(tensor, pieces.at(-1));
      }
      offset += tensor.bytes;
    }
  }
  return pieces;
}

function chartCaption({arena, sizes, blocks}) {
  const unknown = blocks.filter(block => block.bytes < 0).length;
  const what = arena
      ? `The tensors where ${arena.stored ? "the stored plan" : "TFLite Micro's own planner"} ` +
        `puts them, in ${grouped(arena.bytes)} bytes.`
      : `The tensors alive at each operator, stacked${sizes && `, for the example ${sizes}`}. ` +
        "This is no placement.";
  return `${what} The line is the sum of the bytes alive.` +
      (unknown ? ` Tensors of unknown size are left out: ${grouped(unknown)}.` : "");
}

function showChart(parent, graph) {
  const {operators, blocks, arena} = graph;
  const section = card(parent, "Memory over the schedule");
  add(section, "p", chartCaption(graph));
  const canvas = add(section, "canvas");
  canvas.role = "img";
  canvas.ariaLabel = "Memory over the schedule";
  const help = "Point at a block for its tensor. Drag to zoom in, and double-click to zoom out.";
  const pointed = add(section, "p", help, "pointed");
  const pen = canvas.getContext("2d");
  const left = 72, top = 10, bottom = 24;
  blocks.forEach((block, i) => block.hue = (210 + i * 137.5) % 360);
  let from = 0, to = operators.length, width, height, ceiling, pieces = [], chosen, dragged;
  const x = place => left + width * (place - from) / (to - from);
  const y = bytes => top + height * (1 - bytes / ceiling);
  const placeAt = event => Math.max(from, Math.min(to - 1,
      from + Math.floor((event.offsetX - left) / width * (to - from))));

  function drawAxes(colour) {
    const unit = 1024 ** Math.min(4, Math.floor(Math.log2(Math.max(ceiling / 2, 1)) / 10));
    const suffix = ["B", "KiB", "MiB", "GiB", "TiB"][Math.log2(unit) / 10];
    const rise = Math.max(1, 2 ** Math.ceil(Math.log2(ceiling / 8)));
    pen.font = "11px system-ui, sans-serif";
    pen.textAlign = "right";
    for (let bytes = 0; bytes <= ceiling; bytes += rise) {
      pen.fillStyle = colour("line");
      pen.fillRect(left, y(bytes), width, 1);
      pen.fillStyle = colour("faint");
      pen.fillText(`${bytes / unit} ${suffix}`, left - 8, y(bytes) + 4);
    }
    pen.textAlign = "center";
    const least = (to - from) * 56 / width, decade = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
    const stride = [1, 2, 5, 10].map(n => n * decade).find(n => n >= least);
    for (let i = Math.ceil(from / stride) * stride; i < to; i += stride)
      pen.fillText(`#${operators[i].index}`, x(i + 0.5), top + height + 16);
  }

  function draw() {
    const style = getComputedStyle(canvas), colour = name => style.getPropertyValue(`--${name}`);
    pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    drawAxes(colour);
    const tone = colour("tone"), highlight = colour("accent");
    for (const {tensor, first, last, offset} of pieces) {
      const start = x(Math.max(first, from)), across = x(Math.min(last + 1, to)) - start;
      const up = height * tensor.bytes / ceiling;
      pen.fillStyle = tensor == chosen ? highlight : `hsl(${tensor.hue} 48% ${tone})`;
      pen.fillRect(start, y(offset) - up, across > 4 ? across - 1 : Math.max(across, 0.5),
                   up > 4 ? up - 1 : Math.max(up, 0.5));
    }
    pen.beginPath();
    for (let i = from; i < to; ++i) {
      const bytes = operators[i].alive[1];
      if (bytes < 0) continue;
      if (i > from && operators[i - 1].alive[1] < 0) pen.moveTo(x(i), y(bytes));
      pen.lineTo(x(i), y(bytes));
      pen.lineTo(x(i + 1), y(bytes));
    }
    pen.strokeStyle = colour("text");
    pen.lineWidth = to - from < width ? 1.5 : 0.5;
    pen.stroke();
  }

  function layOut() {
    if (!canvas.isConnected) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    width = Math.max(canvas.clientWidth - left - 16, 1);
    height = canvas.clientHeight - top - bottom;
    pieces = arena ? blocks.filter(b => b.last >= from && b.first < to).map(b => ({...b, tensor: b}))
                   : stacked(graph, from, to, width);
    ceiling = 1.03 * Math.max(1, largest(pieces, piece => piece.offset + piece.tensor.bytes),
                              largest(operators.slice(from, to), op => op.alive[1]));
    draw();
  }

  function zoom(first, end) {
    [from, to] = [first, end];
    layOut();
  }

  canvas.onpointermove = event => {
    const place = placeAt(event), op = operators[place];
    const bytes = ceiling * (1 - (event.offsetY - top) / height);
    const piece = pieces.findLast(p => p.first <= place && place <= p.last &&
                                       p.offset <= bytes && bytes < p.offset + p.tensor.bytes);
    chosen = piece?.tensor;
    pointed.textContent = `${op.kind} #${op.index}: ${op.alive[0]} bytes alive\n` + (!chosen ? "" :
        `${chosen.name} ${chosen.shape}: ${grouped(chosen.bytes)} bytes` +
        (arena ? ` at offset ${grouped(chosen.offset)}` : ""));
    draw();
    if (dragged === undefined) return;
    const start = x(Math.min(dragged, place));
    pen.fillStyle = "#8884";
    pen.fillRect(start, top, x(Math.max(dragged, place) + 1) - start, height);
  };
  canvas.onpointerdown = event => {
    dragged = placeAt(event);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointerup = event => {
    const start = dragged ?? placeAt(event), end = placeAt(event);
    dragged = undefined;
    if (start != end) zoom(Math.min(start, end), Math.max(start, end) + 1);
  };
  canvas.onpointerleave = () => {
    chosen = dragged = undefined;
    pointed.textContent = help;
    draw();
  };
  canvas.ondblclick = () => zoom(0, operators.length);
  new ResizeObserver(layOut).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", layOut);
  layOut();
}

function showModel({name, sections, graphs}) {
  const article = add(document.body, "article");
  add(article, "h1", name || "Model");
  const cards = add(article, "div", "", "cards");
  for (const section of sections) showSection(cards, section);
  const choice = add(article, "select");
  choice.ariaLabel = "Subgraph";
  choice.hidden = graphs.length == 1;
  graphs.forEach((graph, i) => add(choice, "option", `Subgraph ${i} ${graph.name}`));
  const details = add(article, "div");
  choice.onchange = () => {
    const graph = graphs[choice.selectedIndex];
    details.replaceChildren();
    if (graph.operators.length) showChart(details, graph);
    showOperators(details, graph);
  };
  choice.onchange();
}

const models = JSON.parse(document.getElementById("data").textContent);
if (models.length == 1 && models[0].name) document.title = models[0].name;
models.forEach(showModel);
</script>
</html>
)html";

}  // namespace shaper
