// Earlier work: lists of jobs and networks, newest first.

import { following, read, remove } from "./api.js";
import { activity, date, h, size, table, titled } from "./dom.js";

const PAGE = 20;

/** A table that grows by a page at a time, or null if the list is empty. */
async function list(path, headings, cells) {
  let page = await read(`${path}${path.includes("?") ? "&" : "?"}limit=${PAGE}`);
  if (!page.items.length) return null;
  const status = activity();
  const rows = () => Promise.all(page.items.map((item) => cells(item, status)));
  const shown = table(headings, await rows());
  const onclick = () =>
    status.run("Loading…", async () => {
      page = await read(following(path, page));
      shown.querySelector("tbody").append(...table([], await rows()).querySelector("tbody").rows);
      more.hidden = !page.next;
    });
  const more = h("p", { hidden: !page.next }, h("button", { onclick }, "Show more"));
  return h("div", { class: "list" }, shown, status.element, more);
}

function deleteButton(path, what, status, afterwards) {
  const onclick = () =>
    confirm(`Delete ${what}? This cannot be undone.`) &&
    status.run("Deleting…", async () => {
      await remove(path);
      afterwards(button.closest("tr"));
    });
  const button = h("button", { class: "link", "aria-label": `Delete ${what}`, onclick }, "Delete");
  return button;
}

// The options that best tell one analysis of a network from another.
const SHAPING = ["n_groups", "shared_rank", "dynamic_rank", "taus", "holdout", "preset"];
const gist = (spec) =>
  SHAPING.filter((name) => (spec[name] ?? "auto") !== "auto")
    .map((name) => `${name.replace("_", " ")} ${String(spec[name]).slice(0, 30)}`)
    .join(", ");

export function jobList(path) {
  const networks = new Map();
  return list(path, ["Analysis", "Status", "Submitted", ""], async (job, status) => {
    const id = job.network_id;
    if (!networks.has(id)) networks.set(id, read(`v1/networks/${id}`));
    const name = `${titled(job.spec.method)} of ${(await networks.get(id)).name}`;
    return [
      [h("a", { href: `#/jobs/${job.id}` }, name), " ", h("small", {}, gist(job.spec))],
      h("span", { class: `state ${job.status}` }, job.status),
      date(job.created_at),
      deleteButton(`v1/jobs/${job.id}`, name, status, (row) => row.remove()),
    ];
  });
}

export async function workView() {
  const [jobs, networks] = [h("div"), h("div")];
  const none = (text) => h("p", { class: "soft" }, text);
  const showJobs = async () => jobs.replaceChildren((await jobList("v1/jobs")) ?? none("None yet."));
  const cells = (network, status) => [
    h("a", { href: `#/networks/${network.id}` }, network.name),
    size(network),
    date(network.created_at),
    deleteButton(`v1/networks/${network.id}`, `${network.name} with all its analyses`, status, (row) => {
      row.remove();
      showJobs();
    }),
  ];
  const showNetworks = async () => {
    const name = search.value;
    const found = await list(`v1/networks?name=${encodeURIComponent(name)}`, ["Network", "Size", "Uploaded", ""], cells);
    if (name === search.value) networks.replaceChildren(found ?? none(name ? "No name contains that." : "None yet."));
  };
  const search = h("input", { type: "search", "aria-label": "Find a network", placeholder: "Find a network by name", oninput: showNetworks });
  await Promise.all([showJobs(), showNetworks()]);
  return h("div", {}, h("h1", {}, "Earlier work"), h("h2", {}, "Analyses"), jobs, h("h2", {}, "Networks"), search, networks);
}
