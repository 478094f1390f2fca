"use strict";
const byId = (id) => document.getElementById(id);
const form = byId("form");
const { heads, needsToken } = JSON.parse(form.dataset.setup);
let task, picture, latest = 0;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function show(html, problem = "", status = "") {
  byId("result").innerHTML = html; // drawn and escaped by the server
  byId("error").textContent = problem;
  byId("error").hidden = !problem;
  byId("status").textContent = status;
}

function take(file) {
  if (!file) return;
  const reader = new FileReader();
  reader.onload = () => { picture = reader.result; form.requestSubmit(); };
  reader.onerror = () => show("", "That file can't be read.");
  reader.readAsDataURL(file);
}

function control(field, head) {
  if (!head.image) return make("textarea", { id: `field-${field}`, dir: "auto", rows: field === "question" ? 1 : 4 });
  const chooser = make("input", { id: `field-${field}`, type: "file", accept: "image/*", onchange: () => take(chooser.files[0]) });
  return make("div", { className: "drop" }, chooser, make("p", { className: "note" }, "or drop or paste an image here"));
}

function exampleButton(example, head, number) {
  const text = example[head.fields[0]];
  const onclick = () => {
    if (head.image) picture = text;
    else for (const field of head.fields) byId(`field-${field}`).value = example[field];
    form.requestSubmit();
  };
  const short = text.length > 44 ? `${text.slice(0, 42)}…` : text;
  return make("button", { type: "button", onclick }, head.image ? make("img", { src: text, alt: `Example ${number + 1}` }) : short);
}

function choose(name) {
  const head = heads[name];
  [task, picture] = [name, undefined];
  latest++;
  for (const button of byId("heads").children) button.setAttribute("aria-pressed", button.textContent === name);
  const fields = [...head.fields].reverse(); // a context stands above its question
  byId("fields").replaceChildren(...fields.flatMap((field) => [make("label", { htmlFor: `field-${field}` }, field), control(field, head)]));
  const examples = head.examples.map((example, number) => exampleButton(example, head, number));
  byId("examples").replaceChildren(...(examples.length ? [make("span", { className: "note" }, "Examples"), ...examples] : []));
  show("");
}

async function predict(event) {
  event.preventDefault();
  const head = heads[task], mine = ++latest, started = performance.now();
  const record = Object.fromEntries(head.fields.map((field) => [field, head.image ? picture : byId(`field-${field}`).value]));
  const empty = head.fields.find((field) => !record[field]?.trim());
  if (empty) return show("", head.image ? "Choose an image first." : `Fill in the ${empty} first.`);
  byId("status").textContent = "Working…";
  const headers = { "Content-Type": "application/json" };
  if (needsToken) headers.Authorization = `Bearer ${byId("token").value}`;
  try {
    const response = await fetch("explain", { method: "POST", headers, body: JSON.stringify({ task, inputs: [record] }) });
    const answer = await response.json();
    if (mine !== latest) return;
    if (response.ok) show(answer.html, "", `${Math.round(performance.now() - started)} ms`);
    else show("", answer.detail);
  } catch {
    if (mine === latest) show("", "The server gave no answer. See whether it is still running.");
  }
}

form.onsubmit = predict;
form.onkeydown = (event) => { if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit(); };
document.ondragover = (event) => { if (heads[task].image) event.preventDefault(); };
document.ondrop = (event) => { if (heads[task].image) { event.preventDefault(); take(event.dataTransfer.files[0]); } };
document.onpaste = (event) => { if (heads[task].image) take(event.clipboardData.files[0]); };
byId("secret").hidden = !needsToken;
byId("heads").append(...Object.keys(heads).map((name) => make("button", { type: "button", onclick: () => choose(name) }, name)));
choose(Object.keys(heads)[0]);
