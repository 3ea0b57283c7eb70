// Streamlit replaces a chart whose figure changes, which blinks and draws it twice. So nnviz draws
// its own charts, with the Plotly that Streamlit serves and the browser keeps in its cache.
// Test: test_the_timeline_shows_the_new_numbers_after_a_change_and_a_resize.

let plotlyFile;
let attempts = 0;

function loadPlotly() {
  const streamlit = document.querySelector("script[type=module][src*='static/js/']").src;
  // A browser remembers that an import failed, so a later attempt needs another address.
  return import(new URL(attempts++ ? `${plotlyFile}?attempt=${attempts}` : plotlyFile, streamlit));
}
