// Builds elements. A string always becomes a text node, so no user's text is ever read as HTML.

import { call, key } from "./api.js";

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** The API writes names of options between backticks. */
export const prose = (text = "") =>
  text.split("`").map((part, n) => (n % 2 ? h("code", {}, part) : part));

export const problem = (text) => h("p", { class: "problem", role: "alert" }, prose(text));

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const size = (network) =>
  [
    counted(network.n_nodes, "node"),
    counted(network.n_edges, "edge"),
    counted(network.n_snapshots, "snapshot"),
  ].join(" · ");

export const date = (text) =>
  new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** `sparse_stane` as "Sparse STANE". */
export const titled = (name) =>
  name.replaceAll("_", " ").replace("stane", "STANE").replace(/^./, (first) => first.toUpperCase());

export const table = (headings, rows) =>
  h("div", { class: "scroll" },
    h("table", {},
      h("thead", {}, h("tr", {}, headings.map((heading) => h("th", {}, heading)))),
      h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))));

/** A line that says what is under way, and then what went wrong. It runs one thing at a time. */
export function activity() {
  const element = h("div", { role: "status" });
  const run = async (doing, work) => {
    const area = element.parentElement;
    if (area.ariaBusy === "true") return;
    area.ariaBusy = "true";
    element.replaceChildren(h("p", { class: "soft" }, doing));
    try {
      await work();
      element.replaceChildren();
    } catch (error) {
      element.replaceChildren(problem(error.message));
      element.scrollIntoView({ block: "nearest" });
    }
    area.ariaBusy = "false";
  };
  return { element, run };
}

export function save(blob, filename) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: filename }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
}

/** A link cannot carry a key, so with one the file is fetched first. */
export function download(path, filename, status) {
  const onclick = (event) => {
    if (!key()) return;
    event.preventDefault();
    status.run(`Fetching ${filename}…`, async () => save(await (await call(path)).blob(), filename));
  };
  return h("a", { href: path, download: filename, onclick }, filename);
}
