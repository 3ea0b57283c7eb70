// Hosts a panel in a Streamlit page.

export default function ({ data, parentElement, setTriggerValue }) {
  showPanel(parentElement, data, (value) => setTriggerValue("message", { value }));
}
