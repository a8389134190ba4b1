// A job: its progress while it runs, and then its report and tables.

import { call, every, post, read } from "./api.js";
import { activity, counted, download, h, problem, save, size, titled } from "./dom.js";

const RETRY_MILLISECONDS = 2000;

const unfinished = (job) => ["queued", "running"].includes(job.status);

export async function jobView(signal, id) {
  const path = `v1/jobs/${id}`;
  const job = await read(path);
  const network = await read(`v1/networks/${job.network_id}`);
  const view = h("div");
  const finish = async () => {
    const ended = unfinished(job) ? await follow(view, path, job, network, signal) : job;
    const show = ended.status === "succeeded" ? showResult : showEnd;
    await show(view, path, ended, network, signal);
    if (document.activeElement === document.body) view.parentElement?.focus({ preventScroll: true });
  };
  finish().catch((error) => signal.aborted || view.append(problem(error.message)));
  view.dataset.title = `${titled(job.spec.method)} of ${network.name}`;
  return view;
}

const heading = (job, network) => [
  h("h1", {}, `${titled(job.spec.method)} of ${network.name}`),
  h("p", { class: "soft" }, size(network)),
];

const back = (network) => h("a", { class: "button", href: `#/networks/${network.id}` }, "Run another analysis");

/** Show progress until the job ends, through any restart of the server. */
async function follow(view, path, job, network, signal) {
  const bar = h("progress", { "aria-label": "Progress" });
  const stage = h("p", { id: "stage" });
  const status = activity();
  const onclick = () => status.run("Cancelling…", () => post(`${path}/cancel`));
  view.replaceChildren(
    ...heading(job, network),
    bar,
    stage,
    h("p", { class: "soft" }, "You can leave this page: the analysis goes on, and is listed under Earlier work."),
    h("button", { onclick }, "Cancel"),
    status.element);
  while (unfinished(job)) {
    const { fraction, stage: name } = job.progress;
    bar.value = fraction;
    stage.textContent = job.status === "queued" ? "Waiting for a worker…" : `${Math.floor(100 * fraction)}%: ${name}`;
    try {
      job = await read(path, { headers: { Prefer: "wait=0.5" }, signal });
    } catch (error) {
      if (!error.passing) throw error;
      stage.textContent = `${error.message} Trying again…`;
      await new Promise((resume) => setTimeout(resume, RETRY_MILLISECONDS));
    }
  }
  return job;
}

function showEnd(view, path, job, network) {
  view.replaceChildren(
    ...heading(job, network),
    job.error ? problem(`The analysis failed. ${job.error.detail}`) : h("p", { role: "alert" }, "The analysis was cancelled."),
    h("div", { class: "actions" }, back(network)));
}

async function showResult(view, path, job, network, signal) {
  const status = activity();
  const waiting = h("p", { class: "soft", role: "status" }, "Making the report…");
  const actions = h("div", { class: "actions" }, back(network));
  const entries = h("ul", { class: "downloads" }, h("li", {}, download(`${path}/result.npz`, "result.npz", status)));
  view.replaceChildren(actions, h("details", {}, h("summary", {}, "Download tables"), entries), status.element, waiting);

  const entry = ({ name, n_rows }) =>
    h("li", {}, download(`${path}/tables/${name}?format=csv`, `${name}.csv`, status), " ", h("small", {}, counted(n_rows, "row")));
  entries.prepend(...(await every(`${path}/tables`)).map(entry));

  const report = await (await call(`${path}/report`, { signal })).blob();
  const filename = `${network.name.replace(/(\.\w+)+$/, "")}-${job.spec.method}.html`;
  actions.prepend(h("button", { class: "primary", onclick: () => save(report, filename) }, "Download the report"));
  // The sandbox gives the report an origin of its own, out of reach of the key.
  const frame = h("iframe", { title: "Report", sandbox: "allow-scripts allow-downloads", srcdoc: await report.text() });
  const grow = ({ source, data }) => {
    if (source === frame.contentWindow && data.reportHeight) frame.style.height = `${data.reportHeight + 2}px`;
  };
  addEventListener("message", grow, { signal });
  waiting.replaceWith(frame);
}
