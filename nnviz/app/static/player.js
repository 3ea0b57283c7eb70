// Streamlit sends a component's script again with all new data, and the player's is larger than
// most scenes. So that script comes with the toolbar, and this one only hands it the data.

export default function (component) {
  if (window.nnvizHostPlayer) window.nnvizHostPlayer(component);
  else window.nnvizWaitingPlayer = component;
}
