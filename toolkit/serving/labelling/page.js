"use strict";

// Offsets count code points, as the server's do. All of the user's text goes in as text, never as HTML.

const STATUS_EVERY_MS = 2000;
const element = (id) => document.getElementById(id);

let status = { labels: [] };
let shown = {}; // the server's text, whose `spans` and `labels` are edited in place
let earlier = []; // what each edit of this text replaced
let anchor = 0; // the selection runs from this word to the cursor
let cursor = 0;
let isDragging = false;
let isTouch = false;
let extendsOnTap = false;
let isBusy = false;

function make(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? "" });
}

// The server.

async function ask(path, body) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${element("token").value}` };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server doesn't answer, so this wasn't saved. Run the same command again, and go on.");
  });
  const content = await response.json();
  element("secret").hidden = response.status !== 401;
  if (!response.ok) throw Object.assign(new Error(content.detail), { status: response.status });
  return content;
}

// One thing at a time, so that a key that is pressed twice can't decide a text that nobody saw.
async function attempt(work) {
  if (isBusy) return;
  isBusy = true;
  try {
    await work();
    element("error").hidden = true;
  } catch (error) {
    if (error.status === 409) show(await ask(`text?key=${shown.key}`));
    Object.assign(element("error"), { hidden: false, textContent: error.message });
  } finally {
    isBusy = false;
  }
}

const open = (key) => attempt(async () => show(await ask(key ? `text?key=${key}` : "text")));
const send = ({ key, version, spans, labels }, action) => ask("decisions", { key, version, action, spans, labels });
const decide = (action) => shown.key && attempt(async () => show(await send(shown, action)));
const back = () => shown.previous && open(shown.previous);

// The last edit of this text or, if there is none, the last decision. That text comes back as it was.
function undo() {
  if (earlier.length) {
    Object.assign(shown, earlier.pop());
    draw();
  } else if (shown.previous && (!shown.key || shown.state === "open")) {
    attempt(async () => {
      const last = await ask(`text?key=${shown.previous}`);
      show({ ...(await send(last, "reopen")), spans: last.spans, labels: last.labels });
    });
  }
}

// Editing.

function edit(change) {
  earlier.push({ spans: shown.spans, labels: shown.labels });
  Object.assign(shown, change);
  extendsOnTap = false;
  draw();
}

function selection() {
  return [shown.words[Math.min(anchor, cursor)][0], shown.words[Math.max(anchor, cursor)][1]];
}

// The same label again takes it away. A span inside another stays beside it.
function apply(label, adds) {
  if (!shown.key) return;
  if (!status.hasSpans) {
    const others = shown.labels.filter((own) => own !== label);
    const toggled = others.length < shown.labels.length ? others : [...others, label];
    return edit({ labels: adds ? toggled : [label] });
  }
  if (!shown.words.length) return;
  const [start, end] = selection();
  const same = shown.spans.find((span) => span.start === start && span.end === end);
  const others = shown.spans.filter((span) => span !== same);
  edit({ spans: same?.label === label ? others : [...others, { start, end, label }] });
}

function removeInnermost() {
  if (!status.hasSpans) return edit({ labels: [] });
  const [start, end] = selection();
  const touched = shown.spans.filter((span) => span.start < end && start < span.end);
  const [shortest] = touched.sort((a, b) => a.end - a.start - (b.end - b.start));
  if (shortest) edit({ spans: shown.spans.filter((span) => span !== shortest) });
}

function moveTo(word, extend) {
  cursor = Math.max(0, Math.min(word, shown.words.length - 1));
  if (!extend) anchor = cursor;
  drawSelection();
  wordElements()[cursor]?.scrollIntoView({ block: "nearest" });
}

// The nearest word on the line above or below.
function wordOnLine(direction) {
  const boxes = [...wordElements()].map((word) => word.getBoundingClientRect());
  const from = boxes[cursor];
  const distance = (box) => 1000 * Math.round(Math.abs(box.top - from.top) / from.height) + Math.abs(box.x - from.x);
  const beyond = boxes.filter((box) => direction * (box.top - from.top) > from.height / 2);
  return beyond.length ? boxes.indexOf(beyond.reduce((a, b) => (distance(b) < distance(a) ? b : a))) : cursor;
}

// Drawing.

const wordElements = () => element("text").querySelectorAll(".word");
const hueOf = (label) => (215 + 137.5 * status.labels.findIndex(([name]) => name === label)) % 360;

function show(text) {
  shown = text;
  earlier = [];
  anchor = cursor = 0;
  extendsOnTap = false;
  showStatus(text.status);
  draw();
}

function draw() {
  element("work").hidden = !shown.key;
  element("done").hidden = Boolean(shown.key);
  element("back").disabled = !shown.previous;
  element("text").dataset.key = shown.key ?? "";
  if (!shown.key) return;
  const state = shown.state === "open" ? "" : `Already ${shown.state}.`;
  element("place").textContent = `${state} ${shown.place}`;
  element("text").replaceChildren(...(status.hasSpans ? textParts() : [shown.text]));
  drawLabels();
  drawSelection();
}

// Each span is a bar under its words, on the first level that is free, with its label after its last word.
function textParts() {
  const characters = Array.from(shown.text);
  const spans = [];
  for (const span of shown.spans.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    const taken = spans.filter((other) => other.end > span.start).map((other) => other.level);
    spans.push({ span, ...span, level: [...Array(taken.length + 1).keys()].find((own) => !taken.includes(own)) });
  }

  function stretch(className, start, end) {
    const part = make("span", className, characters.slice(start, end).join(""));
    const over = spans.filter((span) => span.start < end && start < span.end);
    const bar = ({ label, level }) => `linear-gradient(hsl(${hueOf(label)} 70% 45%) 0 0) 0 calc(100% - ${4 * level}px)`;
    part.style.background = over.map((span) => `${bar(span)} / 100% 3px no-repeat`).join(",");
    if (over.length) part.style.backgroundColor = `hsl(${hueOf(over.at(-1).label)} 85% 93%)`;
    return part;
  }

  const parts = [];
  let position = 0;
  shown.words.forEach(([start, end], number) => {
    if (start > position) parts.push(stretch("gap", position, start));
    parts.push(stretch("word", start, end));
    parts.at(-1).dataset.number = number;
    parts.at(-1).onclick = tap;
    const nextStart = shown.words[number + 1]?.[0] ?? Infinity;
    parts.push(...spans.filter((span) => start < span.end && span.end <= nextStart).reverse().map(tag));
    position = end;
  });
  return [...parts, characters.slice(position).join("")];
}

function tag({ span }) {
  const button = make("button", "tag", `${span.label} ×`);
  button.style.setProperty("--hue", hueOf(span.label));
  Object.assign(button, { tabIndex: -1, title: `Remove ${span.label}` });
  button.onclick = () => edit({ spans: shown.spans.filter((other) => other !== span) });
  return button;
}

function drawSelection() {
  const [first, last] = [Math.min(anchor, cursor), Math.max(anchor, cursor)];
  wordElements().forEach((word, number) => word.classList.toggle("selected", first <= number && number <= last));
}

function drawLabels() {
  const buttons = status.labels.map(([name, description], number) => {
    const button = make("button", "label");
    button.append(...(number < 10 ? [make("kbd", "", (number + 1) % 10)] : []), make("bdi", "", name));
    button.style.setProperty("--hue", hueOf(name));
    button.title = description;
    if (!status.hasSpans) button.setAttribute("aria-pressed", shown.labels.includes(name));
    button.onclick = (event) => apply(name, event.shiftKey || element("several").checked);
    return button;
  });
  element("labels").replaceChildren(...buttons);
  element("names").replaceChildren(...status.labels.map(([name]) => new Option(name)));
}

function showStatus(news) {
  status = news;
  document.body.classList.toggle("spans", status.hasSpans);
  element("counts").textContent = `${status.accepted} labelled, ${status.skipped} skipped, ${status.left} left`;
  const [labelled, score] = status.curve.at(-1) ?? [];
  const scored = labelled ? `Score ${score} with ${labelled} labelled texts.` : "A score follows the first few dozen.";
  const learning = status.isLearning ? "A new model is learning." : status.problem;
  element("score").textContent = `${scored} ${status.scoring} random texts are kept for scoring. ${learning}`;
  const chart = `data:image/svg+xml,${encodeURIComponent(status.chart)}`;
  if (status.chart && element("chart").src !== chart) Object.assign(element("chart"), { src: chart, hidden: false });
  element("command").textContent = status.command;
}

// Keys go by their place on the keyboard, so that they work in any layout.

function actionOf({ code, key, shiftKey }) {
  const digit = /^(?:Digit|Numpad)(\d)$/.exec(code);
  const label = digit && status.labels[(Number(digit[1]) + 9) % 10];
  if (label) return () => apply(label[0], shiftKey || element("several").checked);
  const forwards = getComputedStyle(element("text")).direction === "rtl" ? -1 : 1;
  const moves = {
    ArrowRight: () => moveTo(cursor + forwards, shiftKey),
    ArrowLeft: () => moveTo(cursor - forwards, shiftKey),
    ArrowDown: () => moveTo(wordOnLine(1), shiftKey),
    ArrowUp: () => moveTo(wordOnLine(-1), shiftKey),
    Home: () => moveTo(0, shiftKey),
    End: () => moveTo(Infinity, shiftKey),
  };
  const edits = { Backspace: removeInnermost, Delete: removeInnermost, Enter: () => decide("accept") };
  const letters = { s: () => decide("skip"), u: undo, b: back, n: () => open(), l: () => element("name").focus() };
  const letter = /^[a-z]$/i.test(key) ? key : /^Key(.)$/.exec(code)?.[1];
  const canMove = status.hasSpans && shown.words?.length;
  return (canMove && moves[key]) || (shown.key && edits[key]) || letters[letter?.toLowerCase()];
}

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox])");
  const pressesButton = event.key === "Enter" && event.target.matches("button, summary");
  if (isTyping && event.key === "Escape") event.target.blur();
  if (isTyping || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});

// A mouse drags over words. A finger taps the first word and then the last.

const wordAt = (event) => event.target.dataset.number && Number(event.target.dataset.number);

element("text").addEventListener("pointerdown", (event) => {
  isDragging = event.pointerType === "mouse" && wordAt(event) !== undefined;
  if (isDragging) moveTo(wordAt(event), event.shiftKey);
});
element("text").addEventListener("pointerover", (event) => {
  if (isDragging && wordAt(event) !== undefined) moveTo(wordAt(event), true);
});
document.addEventListener("pointerup", (event) => {
  isTouch = event.pointerType !== "mouse";
  isDragging = false;
});

// Each word has this handler of its own, or a browser would take a tap on it for one on the button beside it.
function tap(event) {
  if (!isTouch) return;
  moveTo(wordAt(event), extendsOnTap);
  extendsOnTap = !extendsOnTap;
}

// A clicked button doesn't take the focus, so Enter still accepts.
document.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());

element("accept").onclick = () => decide("accept");
element("skip").onclick = () => decide("skip");
element("undo").onclick = undo;
element("back").onclick = back;
element("secret").onsubmit = (event) => {
  event.preventDefault();
  open();
};
element("adding").onsubmit = (event) => {
  event.preventDefault();
  const name = element("name").value.trim();
  attempt(async () => {
    const isNew = !status.labels.some(([own]) => own === name);
    if (isNew) showStatus(await ask("labels", { name }));
    element("name").value = "";
    element("name").blur();
    isNew ? draw() : apply(name, element("several").checked);
  });
};

setInterval(() => ask("status").then(showStatus, () => {}), STATUS_EVERY_MS);
open();
