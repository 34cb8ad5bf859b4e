// What forms do before they are sent.

// data-when="how=cut,log" shows an element only while the field `how` has one of those values.
export function applyConditions(form) {
  for (const element of form.querySelectorAll("[data-when]")) {
    const [, name, values] = element.dataset.when.match(/^(\w+)=(.*)/);
    element.hidden = !values.split(",").includes(form.elements[name].value);
  }
  for (const control of form.querySelectorAll("[data-when] [name]")) {
    control.disabled = Boolean(control.closest("[hidden]"));
  }
}

export function filterChips(input) {
  const wanted = input.value.toLowerCase();
  for (const chip of input.parentElement.querySelectorAll(".chips label")) {
    chip.hidden = !chip.textContent.toLowerCase().includes(wanted) && !chip.control.checked;
  }
}

// Tab passes over a list of columns in one step, and the arrow keys move within it.
export function moveAmongChips(event) {
  const boxes = [...event.target.closest(".chips").querySelectorAll("label:not([hidden]) input")];
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (event.key === "Tab") boxes.at(event.shiftKey ? 0 : -1).focus({ preventScroll: true });
  if (!step) return;
  event.preventDefault();
  boxes.at((boxes.indexOf(event.target) + step) % boxes.length).focus();
}

// Splits at a sign that is outside brackets and quotes.
function split(text, sign) {
  const parts = [""];
  let depth = 0;
  for (const token of text.match(/`(?:\\.|[^`])*`|"(?:\\.|[^"])*"|./g) ?? []) {
    depth += (token === "(") - (token === ")");
    if (token === sign && !depth) parts.push("");
    else parts[parts.length - 1] += token;
  }
  return parts.map((part) => part.trim());
}

// A picker changes its own part of the first formula, and leaves whatever else was typed.
export function writeFormula(picker) {
  const box = picker.closest("[data-formula]");
  const field = box.querySelector("textarea");
  const [first, ...others] = field.value.split("\n");
  let [left, right = ""] = split(first, "~");
  let terms = split(right, "+").filter((term) => term && term !== "1");
  if (picker.dataset.picks === "terms") {
    terms = [...terms.filter((term) => term !== picker.value), ...(picker.checked ? [picker.value] : [])];
  } else {
    const [outcome, time] = ["outcome", "time"].map((name) => box.querySelector(`[data-picks=${name}]`)?.value);
    left = time && outcome ? `Surv(${time}, ${outcome})` : outcome;
  }
  const formula = left || terms.length ? `${left} ~ ${terms.join(" + ") || 1}`.trim() : "";
  field.value = [formula, ...others].join("\n");
}

// What was typed survives a reload or a look at another screen, until the study changes.
const controlsOf = (form) => [...form.querySelectorAll("input:not([type=hidden], [type=file]), select, textarea")];
const keyOf = (form, revision) => [revision, location.pathname, location.search, form.getAttribute("id")].join(" ");

export function keepDraft(form, revision) {
  const values = controlsOf(form).map((c) => (c.type === "checkbox" ? c.checked : c.value));
  sessionStorage.setItem(keyOf(form, revision), JSON.stringify(values));
}

export function restoreDrafts(screen, revision) {
  for (const key of Object.keys(sessionStorage)) {
    if (!key.startsWith(`${revision} `)) sessionStorage.removeItem(key);
  }
  for (const form of screen.querySelectorAll("form[id][method=post]")) {
    const values = JSON.parse(sessionStorage.getItem(keyOf(form, revision)));
    if (!values) continue;
    controlsOf(form).forEach((c, i) => (c[c.type === "checkbox" ? "checked" : "value"] = values[i]));
    form.closest("details")?.setAttribute("open", "");
  }
}
