"use strict";
const byId = (id) => document.getElementById(id);
const form = byId("form");
const { heads, needsToken, imageBytes } = JSON.parse(form.dataset.setup);
let head; // the chosen task
let picture; // the chosen image: { name, url }
let pending; // the AbortController of the one file or request that the page waits for

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// What was typed is kept for as long as the tab lives, by task and field.

const drafts = stored();

function stored() {
  try {
    return JSON.parse(sessionStorage.getItem("drafts")) ?? {};
  } catch {
    return {};
  }
}

function keep(key, value) {
  drafts[key] = value;
  try {
    sessionStorage.setItem("drafts", JSON.stringify(drafts));
  } catch {
    // Storage is full or forbidden, so the drafts last until a reload.
  }
}

// A task in which nothing was typed yet takes the latest text of the same field.
const draft = (field) => drafts[`of ${head.name}/${field}`] ?? drafts[`latest ${field}`] ?? "";
const boxes = () => Object.fromEntries(head.fields.map((field) => [field, byId(`field-${field}`).value]));
const isSame = (first, second) => head.fields.every((field) => first[field] === second[field]);
const isExample = (record) => head.examples.some((example) => isSame(example, record));
// The texts that had to make room for an example, or for each other.
const earlier = () => drafts[`earlier of ${head.name}`] ?? [];

function keepBoxes(scope) {
  for (const [field, text] of Object.entries(boxes())) keep(scope + field, text);
}

function keepTyped() {
  keepBoxes(`of ${head.name}/`);
  keepBoxes("latest ");
}

// Waiting and results

function beginWaiting() {
  stopWaiting();
  pending = new AbortController();
  byId("cancel").hidden = false;
  byId("status").textContent = "Working…";
  reveal(byId("actions"));
  return pending.signal;
}

function stopWaiting() {
  pending?.abort();
  byId("cancel").hidden = true;
}

function show({ html = "", problem = "", status = "" }) {
  stopWaiting();
  byId("result").innerHTML = html; // drawn and escaped by the server
  byId("error").textContent = problem;
  byId("error").hidden = !problem;
  byId("status").textContent = status;
  if (problem || html) reveal(byId(problem ? "error" : "result"));
}

// Scrolls no further than it takes to see the element, or the beginning of a tall one.
function reveal(element) {
  const { top, height } = element.getBoundingClientRect();
  const view = visualViewport; // without what a phone's keyboard covers
  const margin = 12;
  const above = top - margin - view.offsetTop;
  const below = top + Math.min(height, view.height * 0.6) + margin - view.offsetTop - view.height;
  scrollBy(0, above < 0 ? above : Math.max(below, 0));
}

// The server words its errors for programs, which send many inputs and choose their options.
function inPlainWords(status, detail) {
  if (status === 413) return "That is too large for this server. Try a smaller one.";
  if (status === 503) return "The server is busy. Try again in a moment.";
  if (status >= 500 || !detail) return "The server couldn't answer. Try again, or ask whoever runs it to look at its log.";
  if (status !== 422) return detail;
  const [, cause] = detail.match(/^Input 1: (.*)/s) ?? [];
  if (!cause) return "The server's model may have changed since this page was opened. Reload the page.";
  return cause[0].toUpperCase() + cause.slice(1);
}

// The clipboard's newer interface is missing where a page comes over plain HTTP from another machine.
function copy(text) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const done = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return done;
}

function copyButton(text) {
  const button = make("button", { type: "button", className: "copy" }, "Copy");
  button.onclick = () => {
    button.textContent = copy(text) ? "Copied" : "Not copied";
    setTimeout(() => { button.textContent = "Copy"; }, 1500);
  };
  return button;
}

function askForToken(wasGiven) {
  byId("secret").hidden = false;
  byId("token").focus();
  byId("token").select();
  show({ problem: wasGiven ? "That access token is wrong. Check it, and try again." : "This server needs its access token. Enter it above." });
}

async function predict(record) {
  const signal = beginWaiting();
  const started = performance.now();
  const token = byId("token").value.trim();
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, and fetch refuses any other character.
  if (token) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  const body = JSON.stringify({ task: head.name, inputs: [record] });
  const response = await fetch("explain", { method: "POST", headers, body, signal }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (signal.aborted) return;
  if (!response) return show({ problem: "The server gave no answer. See whether it is still running." });
  if (response.status === 401) return askForToken(Boolean(token));
  if (!response.ok || !answer) return show({ problem: inPlainWords(response.status, answer?.detail) });
  show({ html: answer.html, status: `${Math.round(performance.now() - started)} ms` });
  if (answer.texts[0]) byId("result").firstElementChild.prepend(copyButton(answer.texts[0]));
}

function submit(event) {
  event.preventDefault();
  const valueOf = (field) => (head.image ? picture?.url : byId(`field-${field}`).value);
  const empty = head.fields.find((field) => !valueOf(field)?.trim());
  if (empty) return show({ problem: head.image ? "Choose an image first." : `Fill in the ${empty} first.` });
  if (head.image) return predict({ [head.fields[0]]: picture.url });

  const record = boxes();
  // A text that was carried here from another task now belongs to this one too.
  if (!isExample(record)) keepBoxes(`of ${head.name}/`);
  const problem = tooLong(Object.values(record).join(""));
  if (problem) return show({ problem });
  // Half an emoji, which a paste can leave, isn't text to the server.
  predict(Object.fromEntries(head.fields.map((field) => [field, record[field].replace(/\p{Surrogate}/gu, "\ufffd")])));
}

function tooLong(text) {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(head.textBytes));
  if (read === text.length) return "";
  const [has, fit] = [text, text.slice(0, read)].map((part) => [...part].length.toLocaleString("en"));
  return `That is too long: it has ${has} characters, and ${fit} fit. Try it in parts.`;
}

// Images

function setPicture(chosen) {
  picture = chosen;
  const shown = picture ? [make("img", { src: picture.url, alt: "" }), picture.name] : [];
  byId("picture").replaceChildren(...shown);
}

function take(file) {
  if (!file) return;
  setPicture(undefined);
  if (!file.size) return show({ problem: "That file is empty. Choose another." });
  if (file.size > imageBytes) {
    const size = Math.ceil(file.size / 1e5) / 10;
    return show({ problem: `That image has ${size} MB, and the limit is ${imageBytes / 1e6} MB. Choose a smaller copy.` });
  }
  const signal = beginWaiting();
  const reader = new FileReader();
  signal.onabort = () => reader.abort(); // or a large file could arrive after a later choice, and take its place
  reader.onerror = () => show({ problem: "That file can't be read." });
  reader.onload = () => {
    setPicture({ name: file.name, url: reader.result });
    form.requestSubmit();
  };
  reader.readAsDataURL(file);
}

function imageControl(field) {
  const chooser = make("input", { id: `field-${field}`, type: "file", accept: "image/*", hidden: true });
  chooser.onchange = () => {
    take(chooser.files[0]);
    chooser.value = ""; // so that the same file can be chosen again after another image
  };
  const button = make("button", { type: "button", onclick: () => chooser.click() }, "Choose a file");
  const hint = make("span", { className: "note" }, " or drop or paste an image here");
  return make("div", { className: "drop" }, chooser, button, hint, make("div", { id: "picture", className: "note" }));
}

// Texts and examples

function textControl(field) {
  const isLine = field === "question";
  const box = make("textarea", { id: `field-${field}`, dir: "auto", rows: isLine ? 1 : 4, value: draft(field) });
  box.oninput = keepTyped;
  box.onkeydown = (event) => {
    const runs = event.ctrlKey || event.metaKey || (isLine && !event.shiftKey);
    if (event.key === "Enter" && runs && !event.isComposing) {
      event.preventDefault();
      form.requestSubmit();
    }
  };
  return box;
}

// The boxes always show what was run, and what the user had in them stays a click away.
function runInBoxes(record) {
  const held = boxes();
  const isOwn = !isExample(held) && Object.values(held).some((text) => text.trim());
  const others = earlier().filter((one) => !isSame(one, held));
  keep(`earlier of ${head.name}`, [...(isOwn ? [held] : []), ...others].filter((one) => !isSame(one, record)));
  for (const field of head.fields) byId(`field-${field}`).value = record[field] ?? "";
  if (!isExample(record)) keepTyped();
  showEarlier();
  form.requestSubmit();
}

function showEarlier() {
  const records = head.image ? [] : earlier().filter((one) => !isSame(one, boxes()));
  byId("earlier").hidden = !records.length;
  byId("earlier").replaceChildren(make("span", { className: "note" }, "Back to your text"), ...records.map(textButton));
}

function textButton(record) {
  const text = Object.values(record).find((one) => one.trim()).trim();
  const short = text.length > 44 ? `${text.slice(0, 42)}…` : text;
  return make("button", { type: "button", dir: "auto", onclick: () => runInBoxes(record) }, short);
}

function exampleButton(example, index) {
  if (!head.image) return textButton(example);
  const chosen = { name: `Example ${index + 1}`, url: example[head.fields[0]] };
  const onclick = () => {
    setPicture(chosen);
    form.requestSubmit();
  };
  return make("button", { type: "button", onclick }, make("img", { src: chosen.url, alt: chosen.name }));
}

function choose(chosen) {
  head = chosen;
  keep("task", head.name);
  for (const button of byId("heads").children) button.setAttribute("aria-pressed", button.textContent === head.name);
  const fields = [...head.fields].reverse(); // a context stands above its question
  const control = head.image ? imageControl : textControl;
  byId("fields").replaceChildren(...fields.flatMap((field) => [make("label", { htmlFor: `field-${field}` }, field), control(field)]));
  if (head.image) setPicture(picture);
  showEarlier();
  const title = head.examples.length ? [make("span", { className: "note" }, "Examples")] : [];
  byId("examples").replaceChildren(...title, ...head.examples.map(exampleButton));
  show({});
}

form.onsubmit = submit;
byId("cancel").onclick = () => show({ status: "Cancelled." });
document.ondragover = (event) => { if (head.image) event.preventDefault(); };
document.onpaste = (event) => { if (head.image) take(event.clipboardData.files[0]); };
document.ondrop = (event) => {
  if (!head.image) return;
  event.preventDefault();
  const [file] = event.dataTransfer.files;
  if (file) return take(file);
  setPicture(undefined);
  show({ problem: "That was a link or a text, not an image file. Save the image, and drop the file." });
};
byId("secret").hidden = !needsToken;
byId("heads").append(...heads.map((one) => make("button", { type: "button", onclick: () => one === head || choose(one) }, one.name)));
choose(heads.find((one) => one.name === drafts.task) ?? heads[0]);
