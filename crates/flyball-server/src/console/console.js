// Keeps the page that the address names current, and sends what its buttons and forms ask for.

const INTERVAL = 1000;
// A page is called stale when the server has been silent for the first of these, and asked for again after the second.
const STALE_AFTER = 3000;
const REFRESH_TIMEOUT = 30000;
const MAX_SAMPLES = 50;

const [main, trouble, signIn, pause] = ["main", "#trouble", "#sign-in", "#pause"].map((name) => document.querySelector(name));
let timer, tapping;
let latestRefresh = 0;

class Refusal extends Error {}

async function request(path, options = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.token}`, "Content-Type": "application/json" };
  const response = await fetch(path, { ...options, headers });
  if (response.status === 401) showSignIn("The server does not take this token.");
  if (!response.ok) throw new Refusal((await response.json()).detail);
  return response;
}

const explain = (error) => (error instanceof Refusal ? error.message : "The server cannot be reached.");

// Pairs of backquotes mark names and settings.
function say(element, text) {
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  const parts = text.split(/`([^`\n]*)`/).map((part, position) => (position % 2 ? code(part) : part));
  const fresh = element.cloneNode();
  fresh.append(...parts);
  morphChildren(element, fresh);
}

function warn(text, lasts = false) {
  say(trouble, text);
  trouble.hidden = !text;
  trouble.toggleAttribute("data-lasts", lasts);
}

function showSignIn(error) {
  delete sessionStorage.token;
  main.replaceChildren();
  signIn.hidden = false;
  signIn.querySelector(".mistake").textContent = error;
  signIn.elements.token.focus();
}

// What tells a node from its siblings, so that a row, link or button never turns into another one.
// It reads attributes, because a form's property `id` is its input of that name.
function keyOf(node) {
  const identity = ["id", "href", "data-post", "data-tap"].map((name) => node.getAttribute?.(name)).find(Boolean);
  return `${node.nodeName} ${identity ?? ""}`;
}

// Changes only what differs, so that the focus, a selection and what has been typed all stay.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.ariaBusy || old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const unmatched = new Map();
  for (const child of old.childNodes) {
    const key = keyOf(child);
    if (!unmatched.has(key)) unmatched.set(key, []);
    unmatched.get(key).push(child);
  }
  const children = [...fresh.childNodes].map((child) => {
    const match = unmatched.get(keyOf(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const child of [...unmatched.values()].flat()) child.remove();
  let next = old.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

function update(content) {
  const focused = document.activeElement;
  morphChildren(main, content);
  // A node loses the focus by being moved. If it has gone, nothing that acts may inherit the focus.
  if (document.activeElement !== focused) (focused.isConnected ? focused : main).focus({ preventScroll: true });
}

function markStale(text) {
  main.toggleAttribute("data-stale", true);
  warn(text);
}

async function refresh() {
  clearTimeout(timer);
  if (!sessionStorage.token) return;
  const thisRefresh = ++latestRefresh;
  const route = location.hash.slice(2) || "jobs";
  const silent = `The server has not answered since ${new Date().toLocaleTimeString()}, so this page is out of date.`;
  const watchdog = setTimeout(() => thisRefresh === latestRefresh && markStale(silent), STALE_AFTER);
  try {
    const html = await (await request(`console/${route}`, { signal: AbortSignal.timeout(REFRESH_TIMEOUT) })).text();
    if (thisRefresh === latestRefresh) show(route, html);
  } catch (error) {
    if (thisRefresh !== latestRefresh || !sessionStorage.token) return;
    if (error instanceof Refusal) main.replaceChildren();
    markStale(explain(error));
  } finally {
    clearTimeout(watchdog);
  }
  if (thisRefresh === latestRefresh && pause.ariaPressed === "false" && !document.hidden) timer = setTimeout(refresh, INTERVAL);
}

function show(route, html) {
  const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
  for (const time of content.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.textContent = moment.toDateString() === new Date().toDateString() ? moment.toLocaleTimeString() : moment.toLocaleString();
  }
  const page = route.split("?")[0];
  if (main.dataset.page === page) {
    update(content);
  } else {
    tapping?.abort();
    main.replaceChildren(content);
    main.dataset.page = page;
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  main.removeAttribute("data-stale");
  if (!trouble.hasAttribute("data-lasts")) warn("");
  document.title = `${main.querySelector("h1").textContent} · Flyball`;
  for (const link of document.querySelectorAll("header nav a")) link.ariaCurrent = `#/${page}`.startsWith(link.hash) ? "page" : null;
}

async function act(button) {
  const { post, confirm: question, showsJob } = button.dataset;
  if (button.ariaBusy || (question && !confirm(question))) return;
  warn("");
  button.ariaBusy = "true";
  try {
    const answer = await (await request(`api/v1/${post}`, { method: "POST" })).json();
    if (showsJob !== undefined) location.hash = `/jobs/${encodeURIComponent(answer.id)}`;
    await refresh();
  } finally {
    button.ariaBusy = null;
  }
}

async function tap(button) {
  const { tap: path, step } = button.dataset;
  const panel = main.querySelector("#samples");
  const [note, list] = ["p", "ol"].map((name) => panel.querySelector(name));
  tapping?.abort();
  panel.hidden = !path;
  if (!path) return;
  tapping = new AbortController();
  const { signal } = tapping;
  panel.querySelector("h2").textContent = `Samples of what ${step} sends`;
  note.textContent = "";
  list.replaceChildren();
  list.focus();
  try {
    await showSamples(await request(`api/v1/${path}`, { signal }), list);
    note.textContent = "The tap has ended, because the job has ended or was replaced.";
  } catch (error) {
    if (!signal.aborted) note.textContent = `The tap has ended. ${explain(error)}`;
  }
}

async function showSamples(response, list) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop();
    if (pause.ariaPressed === "true") continue;
    for (const textContent of lines) list.prepend(Object.assign(document.createElement("li"), { textContent }));
    while (list.children.length > MAX_SAMPLES) list.lastChild.remove();
  }
}

async function submissionJson({ text, main: file, others, id, model, threads, elastic, params, input }) {
  const name = file.files[0]?.name ?? "flow.yaml";
  const files = await Promise.all([...others.files].map(async (other) => [other.name, await other.text()]));
  const assignments = params.value.split("\n").filter((line) => line.trim()).map((line) => {
    const at = line.indexOf("=");
    if (at < 0) throw new Refusal(`Write the parameter "${line}" as NAME=VALUE.`);
    return [line.slice(0, at).trim(), line.slice(at + 1)];
  });
  const json = JSON.stringify({
    file: name,
    files: Object.fromEntries([...files, [name, text.value]]),
    id: id.value.trim() || null,
    params: Object.fromEntries(assignments),
    threading: { model: model.value || null, threads: Number(threads.value) || null, elastic: JSON.parse(elastic.value || "null") },
  });
  try {
    JSON.parse(input.value.trim() || "null");
  } catch (error) {
    throw new Refusal(`The input is not JSON: ${error.message}`);
  }
  // As text, so that long numbers keep their digits.
  return `${json.slice(0, -1)},"input":${input.value.trim() || "null"}}`;
}

async function submit(form) {
  const job = await (await request("api/v1/jobs", { method: "POST", body: await submissionJson(form.elements) })).json();
  location.hash = `/jobs/${encodeURIComponent(job.id)}`;
}

function enter(token) {
  // A header can hold nothing else.
  sessionStorage.token = token.trim().replace(/[^ -~]/g, "?");
  signIn.hidden = true;
  signIn.reset();
  delete main.dataset.page;
  refresh();
}

main.addEventListener("click", ({ target, detail: clicks }) => {
  const button = target.closest("button");
  // The second half of a double click would repeat the request, or hit whatever has taken the button's place.
  if (!button || clicks > 1) return;
  if (button.dataset.post) act(button).catch((error) => warn(explain(error), true));
  else if (button.dataset.tap !== undefined) tap(button);
});
main.addEventListener("change", async ({ target }) => {
  if (target.name === "main" && target.files.length) target.form.elements.text.value = await target.files[0].text();
});
main.addEventListener("submit", (event) => {
  const form = event.target;
  const button = form.querySelector("button");
  event.preventDefault();
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  submit(form)
    .catch((error) => say(form.querySelector(".mistake"), explain(error)))
    .finally(() => (button.ariaBusy = null));
});
signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  enter(signIn.elements.token.value);
});
pause.addEventListener("click", () => {
  pause.ariaPressed = pause.ariaPressed === "false";
  refresh();
});
document.addEventListener("visibilitychange", refresh);
window.addEventListener("hashchange", start);

// A link can bring the token in its fragment, which browsers send to nobody.
function start() {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  warn("");
  if (token) history.replaceState(null, "", "#/jobs");
  if (token) enter(decodeURIComponent(token));
  else if (sessionStorage.token) refresh();
  else showSignIn("");
}

start();
