// Draws each figure into the chart that Streamlit keeps under its key.

export default function ({ data, parentElement }) {
  const revision = performance.now();
  const draw = () => {
    for (const [key, figure] of Object.entries(data)) {
      const chart = document.querySelector(`.st-key-_chart_${key} .js-plotly-plot`);
      if (!chart?._fullLayout || chart.layout.datarevision === revision) continue;
      const { template, width, height } = chart.layout;  // Streamlit's theme and size
      const { data: traces, layout } = structuredClone(figure);
      Object.assign(layout, { template, width, height, datarevision: revision });
      window.Plotly.react(chart, traces, layout);
    }
  };
  // Plotly loads after this script, and Streamlit may put its own figure back.
  clearInterval(parentElement.nnvizTimer);
  const timer = setInterval(() => (parentElement.isConnected ? draw() : clearInterval(timer)), 100);
  parentElement.nnvizTimer = timer;
  draw();
}
