// The first view: drop files, or take an example.

import { call, every, read, schemas } from "./api.js";
import { activity, h, titled } from "./dom.js";
import { fields } from "./forms.js";

const NODE_TABLE = /(^|[._ -])nodes\.[a-z.]+$/i; // dropped with the edges, it holds attributes

/** The files and options of each network that this tab uploaded, to read it again. */
export const uploads = new Map();

/** Store a network, and give its address in this page. */
export async function upload(files, options, signal) {
  const body = new FormData();
  for (const file of files) body.append("file", file);
  for (const [name, value] of Object.entries(options)) body.append(name, value);
  const network = await read("v1/networks", { method: "POST", body, signal });
  uploads.set(network.id, { files, options });
  return `#/networks/${network.id}`;
}

export async function readingForm(context) {
  const { file, ...options } = (await schemas()).upload.properties;
  return fields(Object.entries(options), context);
}

export async function uploadView(signal) {
  const [form, examples] = await Promise.all([readingForm(), every("v1/examples")]);
  const status = activity();
  const again = h("button", { class: "primary", hidden: true }, "Read again");
  let files = [];

  const send = () =>
    status.run(`Reading ${files.length > 1 ? `${files.length} files` : files[0].name}…`, async () => {
      try {
        const nodes = files.length > 1 && files.find((file) => NODE_TABLE.test(file.name));
        const edges = files.filter((file) => file !== nodes);
        location.hash = await upload(edges, { ...(nodes && { nodes }), ...form.read() }, signal);
      } catch (error) {
        options.open = true;
        again.hidden = false;
        throw error;
      }
    });
  const take = (chosen) => {
    if (!chosen.length) return;
    files = [...chosen];
    picker.value = ""; // so that the same file, once mended, can be chosen again
    send();
  };
  const takeExample = ({ name }) =>
    status.run("Generating the example…", async () => {
      const content = await (await call(`v1/examples/${name}`)).blob();
      location.hash = await upload([new File([content], `${name}.csv`)], {}, signal);
    });

  const picker = h("input", { type: "file", id: "files", multiple: true, hidden: true, onchange: () => take(picker.files) });
  const zone = h("div", { class: "drop" },
    h("b", {}, "Drop a file of time-stamped edges here"),
    h("small", {}, "A table of source, target and time, as text, Excel, Parquet or JSON; or a tensor, GEXF or GraphML. One file per snapshot works too."),
    h("button", { class: "primary", onclick: () => picker.click() }, "Choose files"),
    picker);
  // The whole window takes a drop, since a near miss would make the browser open the file.
  for (const type of ["dragover", "dragleave", "drop"]) {
    const listener = (event) => {
      if (event.target.type === "file" || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files);
    };
    addEventListener(type, listener, { signal });
  }
  const options = h("details", {},
    h("summary", {}, "Node attributes and reading options"),
    h("form", { onsubmit: () => files.length && send() }, form.element, h("p", {}, again)));

  return h("div", {},
    h("h1", {}, "When did your network change?"),
    h("p", { class: "soft" }, "Find when it changed, who changed, and which communities hold at which time-scale."),
    zone,
    status.element,
    options,
    h("h2", {}, "Or take a generated example"),
    h("div", { class: "cards" },
      examples.map((example) =>
        h("button", { class: "card", onclick: () => takeExample(example) },
          h("b", {}, titled(example.name)),
          h("small", {}, example.description)))));
}
