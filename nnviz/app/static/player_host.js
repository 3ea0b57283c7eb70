// Hosts the player in a Streamlit page. It comes with the toolbar, and player.js says why.

function hostPlayer({ data: bytes, parentElement }) {
  const data = dataIn(bytes);
  const old = window.nnvizPlayer;
  const fresh = !old || !parentElement.contains(old.root);
  // A new session has made no moves. After a restart, the player knows better where it stood.
  const unmoved = data.subject === old?.subject && (data.moves === old.moves || data.moves === 0);
  const stays = unmoved && old.path === location.pathname && !old.returning;
  if (fresh) old?.close();
  const player = (window.nnvizPlayer = fresh ? startPlayer(parentElement, data.demo) : old);
  Object.assign(player, { moves: data.moves, subject: data.subject, returning: false });
  player.root.dataset.hide = data.hidden.join(" ");
  if (!stays) player.pause();
  player.show(data.scene, stays ? old.position : data.position);
  if (fresh && data.demo && !matchMedia("(prefers-reduced-motion: reduce)").matches)
    player.play({ loop: true });
}

window.nnvizHostPlayer = hostPlayer;
if (window.nnvizWaitingPlayer) hostPlayer(window.nnvizWaitingPlayer);
window.nnvizWaitingPlayer = null;
