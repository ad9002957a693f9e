"use strict";
// The page is whole without this script, which adds the filters and opens what a link points to.
const one = (selector) => document.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

const graph = one("#graph");
const nodes = new Map(all(".node").map((node) => [node.dataset.file, node]));
const files = all(".file").map((element) => ({
  element,
  text: all(".searched", element).map((part) => part.textContent).join("\n").toLowerCase(),
}));

function filter() {
  const wanted = one("#search").value.trim().toLowerCase();
  const states = all("#filters :checked").map((box) => box.value);
  for (const { element, text } of files) {
    element.hidden = !text.includes(wanted) || (states.length > 0 && !states.includes(element.dataset.state));
    nodes.get(element.id).classList.toggle("filtered", element.hidden);
  }
  one("#shown").textContent = `${all(".file:not([hidden])").length} of ${files.length}`;
}

function reveal(hash) {
  const file = document.getElementById(hash.slice(1));
  if (!file?.matches(".file")) return;
  if (file.hidden) {
    one("#search").value = "";
    for (const box of all("#filters :checked")) box.checked = false;
    filter();
  }
  file.open = true;
  file.scrollIntoView();
}

function lightEdges(event) {
  const id = event.target.closest(".node")?.dataset.file;
  for (const edge of all(".edge")) edge.classList.toggle("lit", edge.dataset.from === id || edge.dataset.to === id);
}

function setOpen(open) {
  for (const file of all(".file:not([hidden])")) file.open = open;
}

function zoom(actualSize) {
  one("#zoom input").checked = actualSize;
  graph.classList.toggle("fit", !actualSize);
}

one("#filters").hidden = false;
one("#filters").addEventListener("input", filter);
one("#expand").addEventListener("click", () => setOpen(true));
one("#collapse").addEventListener("click", () => setOpen(false));
one("#zoom").addEventListener("input", (event) => zoom(event.target.checked));
graph.addEventListener("mouseover", lightEdges);
graph.addEventListener("focusin", lightEdges);
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.getAttribute("href") ?? ""));
window.addEventListener("hashchange", () => reveal(location.hash));

const scale = graph.clientWidth / one("#graph svg").width.baseVal.value;
one("#zoom").hidden = scale >= 1;
zoom(scale < 0.4); // any smaller, and not even the marks could be told apart
filter();
reveal(location.hash);
