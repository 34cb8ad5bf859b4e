// The server draws every screen. This script fetches them, sends forms and files, and shows
// progress. The HTML that it inserts comes from templates that escape all text.

import { copy } from "./copy.js";
import { applyConditions, keepDraft, restoreDrafts, filterChips, moveAmongChips, writeFormula } from "./forms.js";

const screen = document.getElementById("screen");
const busy = document.getElementById("busy");
const said = document.getElementById("said");
const QUICK_MS = 400; // quicker work shows no progress
const STOPPED = "Farr has stopped. Start it again with: farr app";
let waiting = 0, screens = 0, saying, polling, isChanging = false;

const revision = () => screen.querySelector("header")?.dataset.revision ?? "";

function say(text) {
  clearTimeout(saying);
  said.textContent = text;
  saying = setTimeout(() => (said.textContent = ""), 3000);
}

async function showProgress() {
  const { description, done, total } = await fetch("progress").then((r) => r.json(), () => ({}));
  if (!waiting) return;
  const bar = busy.querySelector("progress");
  busy.querySelector("span").textContent = description || "Working";
  if (total > 1) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
  busy.hidden = false;
}

function stopBox(text) {
  const box = Object.assign(document.createElement("div"), { className: "stop", role: "alert", tabIndex: -1 });
  box.append(Object.assign(document.createElement("p"), { textContent: text }));
  return box;
}

// Gives { response } or else { stop }, the element that says why not.
async function request(address, options = {}, purpose = "part") {
  if (!waiting++) polling = setInterval(showProgress, QUICK_MS);
  try {
    const headers = { "X-Farr": purpose, "X-Farr-Revision": revision() };
    const response = await fetch(address, { ...options, headers });
    if (response.ok) return { response };
    const text = await response.text();
    const page = new DOMParser().parseFromString(text, "text/html");
    return { stop: page.querySelector(".stop") ?? stopBox(text) };
  } catch {
    return { stop: stopBox(STOPPED) };
  } finally {
    if (!--waiting) {
      clearInterval(polling);
      busy.hidden = true;
    }
  }
}

// Beside the form that was sent, which keeps what was typed.
function showStop(stop, near) {
  const old = near?.closest(".stop");
  const pane = near?.closest(".split")?.querySelector(".waiting, .answer-pane");
  stop.dataset.passing = "";
  const others = screen.querySelectorAll("[data-passing], main > .stop");
  if (old?.isConnected) old.before(stop);
  else if (pane && !pane.contains(near)) pane.prepend(stop);
  else if (near?.closest("main")) (near.closest("form") ?? near.parentElement).after(stop);
  else (screen.querySelector("main") ?? screen).prepend(stop);
  others.forEach((other) => other.remove());
  stop.focus();
}

async function load(element, address = element.dataset.load) {
  const turn = (element.turn = (element.turn ?? 0) + 1);
  element.setAttribute("aria-busy", "true");
  const { response, stop } = await request(address);
  const html = await response?.text();
  if (turn !== element.turn) return;
  element.removeAttribute("aria-busy");
  if (response) element.innerHTML = html;
  else if (element.dataset.follows) element.replaceChildren();
  else element.replaceChildren(stop);
}

function follow(form) {
  for (const element of form.querySelectorAll("[data-follows]")) {
    load(element, `${element.dataset.follows}&${new URLSearchParams(new FormData(form))}`);
  }
}

async function show(address, history = "push") {
  const turn = ++screens;
  const { response, stop } = await request(address, {}, history === "keep" ? "screen" : "moved");
  const html = await response?.text();
  if (turn !== screens) return;
  if (stop) return showStop(stop);
  const url = new URL(address, location.href);
  const stays = url.pathname === location.pathname && url.hash;
  if (history === "push") window.history[url.href === location.href ? "replaceState" : "pushState"](null, "", url);
  screen.innerHTML = html;
  const header = screen.querySelector("header");
  document.title = header.dataset.title;
  say(header.dataset.said);
  restoreDrafts(screen, revision());
  for (const form of screen.querySelectorAll("form")) {
    applyConditions(form);
    follow(form);
  }
  if (!stays) scrollTo(0, 0);
  const target = (url.hash && document.getElementById(url.hash.slice(1))) || null;
  const first = screen.querySelector("main > .stop") ?? screen.querySelector("[data-focus]");
  const focused = target && !target.disabled ? target : (first ?? screen.querySelector("main"));
  focused.focus({ preventScroll: focused !== target });
  // One at a time, so that the user's next request waits for one result at most.
  for (const element of screen.querySelectorAll("[data-load]")) {
    if (turn === screens) await load(element);
  }
  if (turn === screens && focused.getBoundingClientRect().top > innerHeight / 2 && focused === first) {
    focused.scrollIntoView();
  }
}

async function change(address, body, near) {
  if (isChanging) return;
  isChanging = true;
  const { response, stop } = await request(address, { method: "POST", body });
  if (stop) showStop(stop, near);
  const shown = response && show((await response.json()).next);
  isChanging = false;
  await shown;
}

function upload(file, input) {
  if (!file) return;
  if (file.size > document.body.dataset.mostBytes) return showStop(stopBox(document.body.dataset.tooLarge));
  change(`upload?${new URLSearchParams({ name: file.name, for: input?.dataset.for ?? "" })}`, file);
}

async function save(link) {
  const { response, stop } = await request(link.href);
  if (stop) return showStop(stop, link);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  say(`Downloaded ${name}.`);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("#screen a[href]");
  const copier = event.target.closest("[data-copy]");
  if (event.target.id === "cancel") fetch("cancel", { method: "POST" });
  if (copier) {
    const source = copier.closest(".copied").querySelector(copier.dataset.copy);
    copy(source).then(() => say("Copied."), () => say("The browser did not allow copying."));
  }
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if ("save" in link.dataset) save(link);
  else show(link.href);
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target, button = event.submitter;
  const fields = new URLSearchParams(new FormData(form, button));
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action");
  if (form.getAttribute("method") === "get") show(`${address}?${fields}`);
  else change(address, fields, button ?? form);
});

document.addEventListener("input", ({ target }) => {
  if (target.type === "file") {
    upload(target.files[0], target);
    return (target.value = "");
  }
  if ("filters" in target.dataset) return filterChips(target);
  if (!target.form) return;
  if (target.dataset.picks) writeFormula(target);
  applyConditions(target.form);
  keepDraft(target.form, revision());
  if (target.matches("select, [type=search], [data-picks]")) follow(target.form);
});

document.addEventListener("toggle", ({ target }) => {
  const part = target.open && target.querySelector(":scope > [data-load]");
  if (part && (!part.children.length || part.querySelector(".stop"))) load(part);
}, true);

document.addEventListener("keydown", (event) => {
  if (event.target.matches(".chips input")) moveAmongChips(event);
  const isTyping = event.target.matches("textarea, input:not([type=checkbox])");
  if (isTyping || !(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  event.preventDefault();
  document.getElementById(event.shiftKey ? "redo" : "undo")?.click();
});

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") upload(event.dataTransfer.files[0]);
  });
}

addEventListener("popstate", () => {
  if (location.hash !== "#main") show(location.href, "none");
});
show(location.href, "keep");
