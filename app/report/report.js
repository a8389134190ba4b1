// Draws a report's figures, which figures.py describes, and works its menus.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const shared = JSON.parse(document.getElementById("shared").textContent);
const figures = new Map(); // by the element that each is drawn in

const AXIS = {
  automargin: true,
  gridcolor: "#e9edf1",
  tickcolor: "#c5ccd4",
  zeroline: false,
  zerolinecolor: "#c5ccd4",
  title: { standoff: 8, font: { size: 12 } },
};
const TEMPLATE = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#3a4654" },
    margin: { l: 64, r: 16, t: 12, b: 36 },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom" },
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", bordercolor: "#c5ccd4", font: { color: "#1c2733" } },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger must scroll
    xaxis: AXIS,
    yaxis: AXIS,
  },
};
const CONFIG = { displayModeBar: false, showTips: false, doubleClick: "reset" };
const LETTER = 6.6; // pixels, about

const length = (text) => text.replace(/&\w+;/g, "&").length;

/** Put an axis's names at its whole numbers, as many as fit. */
function nameTicks(axis, pixels, upright) {
  const names = axis.names === "times" ? shared.times : axis.names;
  const widest = names.reduce((most, name) => Math.max(most, ...name.split("<br>").map(length)), 1);
  const room = upright ? 8.5 : widest * LETTER * 1.15 + (widest > 2 ? 24 : 8);
  const least = (Math.abs(axis.range[1] - axis.range[0]) * room) / pixels;
  const step = least * (upright && least > 1.5 ? 1.6 : 1); // a crowd of names needs air
  const decade = 10 ** Math.max(0, Math.floor(Math.log10(step)));
  Object.assign(axis, {
    type: "linear",
    labelalias: { ...names },
    tickformat: "d",
    hoverformat: "d",
    tickangle: axis.tickangle ?? 0,
    tick0: 0,
    dtick: names.length < 3 ? 1 : decade * [1, 2, 3, 4, 5, 6, 10].find((n) => n * decade >= step),
  });
}

/** Give each label the first side of its point that is free. One with none is left out. */
function placeLabels(labels, layout, width, height) {
  const share = (value, [low, high]) => (value - low) / (high - low);
  const taken = [];
  return labels.flatMap(({ x, y, text, above }) => {
    const left = share(x, layout.xaxis.range) * width;
    const bottom = share(y, layout.yaxis.range) * height;
    if (left < 0 || left > width || bottom < 0 || bottom > height) return [];
    const half = (length(text) * LETTER) / 2 + 3;
    const inwards = Math.min(Math.max(left, half), width - half) - left;
    const sides = [[inwards, 20], [half + 12, 0], [-half - 12, 0], [inwards, -20]];
    for (const [xshift, yshift] of above ? [[inwards, 14]] : sides) {
      const [a, b] = [left + xshift, bottom + yshift];
      const hits = ([c, d, other]) => Math.abs(a - c) < half + other && Math.abs(b - d) < 15;
      if (a < half - 1 || a > width - half + 1 || taken.some(hits)) continue;
      taken.push([a, b, half]);
      const leader = { ax: xshift, ay: -yshift, arrowhead: 0, arrowwidth: 0.8, standoff: 2 };
      const place = above ? { xshift, yshift, showarrow: false } : leader;
      const font = { size: 11, color: "#1c2733" };
      return [{ x, y, text, font, bgcolor: "#ffffffb0", borderpad: 0, ...place }];
    }
    return [];
  });
}

/** The traces of an embedding, in the colours that the reader chose. */
function nodeTraces({ x, y, degrees, clusters }) {
  const details = degrees.map((degree, i) => [degree, clusters.codes[i] + 1]);
  const colouring = shared.colourings[document.getElementById("colouring").value] ?? clusters;
  const sought = document.getElementById("sought").value.trim().toLowerCase();
  const escaped = sought.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const trace = (name, keep, marker) => {
    const pick = (values) => values.filter((_, i) => keep(i));
    return {
      name,
      mode: "markers",
      x: pick(x),
      y: pick(y),
      text: pick(shared.nodes),
      customdata: pick(details),
      showlegend: Boolean(name),
      marker: { size: x.length > 600 ? 5 : 8, opacity: 0.82, ...marker },
      hovertemplate:
        "<b>%{text}</b><br>%{customdata[0]} ties per snapshot<br>cluster %{customdata[1]}<extra></extra>",
    };
  };
  const { numbers, levels, codes, rest, title } = colouring;
  const grey = { color: "#c5ccd4" };
  const traces = numbers
    ? [
        trace("none", (i) => numbers[i] === null, grey),
        trace("", (i) => numbers[i] !== null, {
          color: numbers.filter((number) => number !== null),
          colorscale: "Viridis",
          colorbar: { title: { text: title, side: "right" }, thickness: 10, outlinewidth: 0 },
        }),
      ]
    : [
        trace(rest, (i) => codes[i] < 0, grey),
        ...levels.map((level, n) => trace(level, (i) => codes[i] === n, { color: shared.colours[n] })),
      ];
  const matches = (i) => sought && shared.nodes[i].toLowerCase().includes(escaped);
  const ring = { symbol: "circle-open", size: 16, color: "#1c2733", opacity: 1, line: { width: 2 } };
  return [...traces, { ...trace("", matches, ring), meta: "sought" }].filter((each) => each.x.length);
}

async function draw(plot) {
  const fresh = !figures.has(plot);
  if (fresh) figures.set(plot, JSON.parse(plot.nextElementSibling.textContent));
  const { data, layout, labels, nodes } = figures.get(plot);
  const [width, height] = [plot.clientWidth - 84, layout.height - (labels ? 80 : 50)];
  const traces = nodes ? [...data, ...nodeTraces(nodes)] : data;
  const { xaxis, yaxis } = layout;
  const square = yaxis?.scaleanchor && Math.min(plot.clientWidth - 4, layout.height - 50) - layout.margin.l;
  if (xaxis?.names) nameTicks(xaxis, square || width, xaxis.tickangle === -90);
  if (yaxis?.names) nameTicks(yaxis, square || height, true);
  if (labels) {
    const ringed = traces.find((trace) => trace.meta === "sought");
    const found = ringed?.x.slice(0, 20).map((x, i) => ({ x, y: ringed.y[i], text: ringed.text[i] }));
    const others = labels.filter(({ text }) => !found?.some((each) => each.text === text));
    layout.annotations = placeLabels([...(found ?? []), ...others], layout, width, height);
  }
  Object.assign(layout, { template: TEMPLATE, width: plot.clientWidth });
  plot.dataset.drawn = plot.clientWidth;
  await Plotly.react(plot, traces, layout, CONFIG);
  if (fresh) plot.on("plotly_relayout", () => setTimeout(draw, 0, plot)); // after a zoom
}

const stale = () =>
  all(".plot").filter((plot) => plot.clientWidth && plot.dataset.drawn !== `${plot.clientWidth}`);

/** Draw what is shown, one plot at a time, so that the page answers meanwhile. */
async function refresh() {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  for (let plot; ([plot] = stale()).length; ) {
    await draw(plot).catch(reportError);
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.ariaBusy = "false";
}

for (const menu of all("select.views")) {
  const views = all(":scope > .view", menu.closest(".switch"));
  menu.addEventListener("change", () => {
    views.forEach((view, n) => (view.hidden = n !== menu.selectedIndex));
    refresh();
  });
}
for (const control of all("#colouring, #sought")) {
  control.addEventListener("input", () => {
    for (const [plot, figure] of figures) if (figure.nodes) delete plot.dataset.drawn;
    refresh();
  });
}
for (const button of all("button.save")) {
  button.addEventListener("click", () => {
    const plot = button.closest("figure").querySelector(".plot");
    Plotly.downloadImage(plot, { format: "svg", filename: button.dataset.name });
  });
}
// Inside the web page's frame, a link to a fragment would load the page there.
for (const link of all("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.querySelector(link.getAttribute("href"));
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  });
}

// Plots keep their size in pixels, so a printed page keeps its width and is scaled to the paper.
const keepWidth = () => document.body.style.setProperty("--drawn-width", `${document.body.offsetWidth}px`);

new ResizeObserver(() => {
  if (!matchMedia("print").matches) keepWidth();
  if (parent !== window) parent.postMessage({ reportHeight: document.body.offsetHeight }, "*");
  setTimeout(refresh);
}).observe(document.body);
refresh();
