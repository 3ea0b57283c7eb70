// Hosts a panel in a Streamlit page.

export default function ({ data: bytes, parentElement }) {
  const data = dataIn(bytes);
  showPanel(parentElement, data, (value) => post({ block: data.name, value }));
}
