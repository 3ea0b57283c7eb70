// Hosts a chart in a Streamlit page.

export default function ({ data: bytes, parentElement }) {
  const data = dataIn(bytes);
  plotlyFile = data.plotlyFile;
  showChart(parentElement, data);
}
