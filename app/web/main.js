// Shows the view that the address names, so that links, reloading and the back button all work.

import { h, problem } from "./dom.js";
import { jobView } from "./job.js";
import { networkView } from "./network.js";
import { uploadView } from "./upload.js";
import { workView } from "./work.js";

const VIEWS = [
  [/^#\/networks\/([\w-]+)$/, networkView],
  [/^#\/jobs\/([\w-]+)$/, jobView],
  [/^#\/work$/, workView],
  [/^/, uploadView],
];
const main = document.querySelector("main");
let visit = new AbortController(); // ends a view's requests and listeners when it is left

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [pattern, build] = VIEWS.find(([each]) => each.test(location.hash));
  const view = await build(signal, location.hash.match(pattern)[1]).catch((error) =>
    h("div", {}, problem(error.message), h("button", { onclick: show }, "Try again")),
  );
  if (signal.aborted) return;
  const title = view.dataset.title ?? view.querySelector("h1")?.textContent;
  document.title = title && build !== uploadView ? `${title} · STANE` : "STANE";
  main.replaceChildren(view);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", show);
show();
