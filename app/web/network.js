// A network: how it was read, a way to correct that, and the choice of a method.

import { post, read, remove, schemas } from "./api.js";
import { activity, counted, h, prose, size, table, titled } from "./dom.js";
import { specForm } from "./forms.js";
import { readingForm, upload, uploads } from "./upload.js";
import { jobList } from "./work.js";

const MOST_BARS = 250;
const UNSEEN = { "\t": "tab", " ": "space", ",": "comma", ";": "semicolon", true: "yes", false: "no" };

function edgeBars({ times, edges_per_snapshot: counts }) {
  const step = Math.ceil(counts.length / MOST_BARS);
  const peak = Math.max(1, ...counts);
  const bars = [];
  for (let t = 0; t < counts.length; t += step) {
    const most = Math.max(...counts.slice(t, t + step));
    const title = step === 1 && `${times[t]}: ${counted(most, "edge")}`;
    bars.push(h("span", { style: `height: ${(100 * most) / peak}%`, title }));
  }
  const range = `${Math.min(...counts).toLocaleString("en")} to ${counted(peak, "edge")} per snapshot`;
  return [
    h("div", { class: bars.length < 70 ? "bars few" : "bars", role: "img", "aria-label": range }, bars),
    h("div", { class: "ends" }, [times[0], range, times.at(-1)].map((text) => h("span", {}, text))),
  ];
}

/** The choices made in reading, but for those that are an option's plain default. */
function facts(readAs, options) {
  const telling = Object.entries(readAs).filter(
    ([name, value]) => `${value ?? ""}` && value !== options[name]?.default && !(name === "n_files" && value === 1),
  );
  const text = (value) =>
    Array.isArray(value) ? value.join(", ") : Object.hasOwn(UNSEEN, value) ? UNSEEN[value] : value.toLocaleString("en");
  return h("dl", { class: "facts" },
    telling.map(([name, value]) =>
      h("div", {}, h("dt", {}, titled(name.replace(/^n_/, ""))), h("dd", {}, text(value)))));
}

async function correction(network, signal) {
  if (!uploads.has(network.id)) {
    return h("p", { class: "soft" }, "To read it another way, ", h("a", { href: "#/" }, "upload the file again"), ".");
  }
  const { files, options } = uploads.get(network.id);
  const form = await readingForm({ given: options, found: network.read_as });
  const status = activity();
  const onsubmit = () =>
    status.run("Reading…", async () => {
      const address = await upload(files, form.read(), signal);
      const jobs = await read(`v1/jobs?network_id=${network.id}&limit=1`);
      if (!jobs.items.length) await remove(`v1/networks/${network.id}`);
      location.replace(address);
    });
  return h("details", {},
    h("summary", {}, "Correct the reading, or add node attributes"),
    h("form", { onsubmit }, form.element, status.element, h("p", {}, h("button", { class: "primary" }, "Read again"))));
}

export async function networkView(signal, id) {
  const path = `v1/networks/${id}`;
  const [network, edges, described] = await Promise.all([read(path), read(`${path}/edges?limit=4`), schemas()]);
  const jobs = await jobList(`v1/jobs?network_id=${id}`);
  const form = specForm(described.spec, { attributes: network.read_as.attributes });
  const status = activity();
  const onsubmit = () =>
    status.run("Submitting…", async () => {
      const job = await post("v1/jobs", { network_id: id, spec: form.read() });
      location.hash = `#/jobs/${job.id}`;
    });

  return h("div", {},
    h("h1", {}, network.name),
    h("p", { class: "soft" }, size(network)),
    edgeBars(network),
    h("h2", {}, "How it was read"),
    h("div", { class: "columns" },
      facts(network.read_as, described.upload.properties),
      table(["Source", "Target", "Time", "Weight"], edges.items.map((edge) => [edge.source, edge.target, edge.time, edge.weight]))),
    network.notes.length > 0 && h("ul", { class: "notes" }, network.notes.map((note) => h("li", {}, prose(note)))),
    await correction(network, signal),
    h("h2", {}, "Choose a method"),
    h("form", { onsubmit }, form.element, status.element, h("button", { class: "primary" }, "Run the analysis")),
    jobs && [h("h2", {}, "Analyses of this network"), jobs]);
}
