// Draws Plotly's figures in the page's colours. A new figure changes the chart that is there.
// The host defines loadPlotly(), which resolves when window.Plotly is there.

let plotlyLoaded;

// A frame's callback runs just before its paint, and a short timer that starts there ends after it.
const nextPaint = () => new Promise((then) => requestAnimationFrame(() => setTimeout(then, 4)));

function chartTheme(frame) {
  const style = getComputedStyle(frame);
  const faint = "rgba(128,128,128,0.22)";
  const axis = { gridcolor: faint, zerolinecolor: faint, linecolor: faint, tickcolor: faint };
  const font = { color: style.color, family: style.fontFamily, size: 12 };
  const hoverlabel = { bgcolor: style.getPropertyValue("--nv-page"), bordercolor: faint, font };
  return {
    layout: { font, hoverlabel, xaxis: { ...axis, showgrid: false, zeroline: false }, yaxis: axis },
  };
}

function drawChart(frame) {
  const [template, width] = [chartTheme(frame), frame.clientWidth];
  const usesPlotly = Boolean(window.Plotly) && !frame.isHurried;
  const wanted = JSON.stringify([frame.figure, template, width, usesPlotly]);
  if (!width || wanted === frame.drawn) return;
  frame.drawn = wanted;
  const { data, layout } = structuredClone(frame.figure);
  const [plot, ownParts] = frame.children;
  const labels = takeRowLabels(Object.assign(layout, { template, width }));
  ownParts.replaceChildren(...labels);
  if (usesPlotly) Plotly.react(plot, data, layout, { displayModeBar: false });
  else if (labels.length) ownParts.prepend(sketchOf(data, layout));
}

function startChart(parent) {
  const frame = parent.appendChild(
    Object.assign(document.createElement("div"), { className: "nv nv-chart", role: "img" }),
  );
  frame.innerHTML = "<div></div><div></div>";
  const watching = new AbortController();
  const redraw = () => {
    if (frame.isConnected) return drawChart(frame);
    watching.abort();
    sizes.disconnect();
    window.Plotly?.purge(frame.firstElementChild);
  };
  const sizes = new ResizeObserver(() => requestAnimationFrame(redraw));
  sizes.observe(frame);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw, {
    signal: watching.signal,
  });
  return Object.assign(frame, { redraw });
}

// Plotly takes as long to draw a chart as the browser does for the rest of a page. So a new chart
// that `isHurried` is painted as a sketch first.
function showChart(parent, { key, figure, description }, isHurried = false) {
  const old = parent.querySelector(".nv-chart");
  const frame = old ?? startChart(parent);
  Object.assign(frame, { figure, ariaLabel: description, isHurried: isHurried && !old });
  const finish = () => Object.assign(frame, { isHurried: false }).redraw();
  if (frame.isHurried) nextPaint().then(finish);
  frame.dataset.chart = key;
  frame.style.height = `${figure.layout.height}px`;
  drawChart(frame);
  // Plotly takes the browser about a second to load, so it waits until the sketch is on screen.
  // If the connection breaks meanwhile, the next figure tries again.
  plotlyLoaded ??= new Promise(requestAnimationFrame)
    .then(loadPlotly)
    .catch(() => (plotlyLoaded = undefined));
  if (!window.Plotly) frame.ready = plotlyLoaded.then(frame.redraw);
}
