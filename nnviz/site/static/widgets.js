// Turns the use of an element from site/widgets.py into a message for Python.

const LARGEST_FILE = 200 * 2 ** 20;
let typingIn = null; // A new frame leaves this field's unfinished value alone.

function valueIn(holder, target) {
  if ("many" in holder.dataset)
    return [...holder.querySelectorAll(":checked, [type=range]")].map((each) => each.value);
  return target.type === "checkbox" ? target.checked : target.value;
}

function sendFile(block, picker) {
  const [file, reader] = [picker.files[0], new FileReader()];
  picker.value = "";
  if (!file) return;
  if (file.size > LARGEST_FILE)
    return toast(`${file.name} is larger than 200 MB, which is the limit.`);
  reader.onload = () => send({ block, name: file.name, base64: reader.result.split(",")[1] ?? "" });
  reader.onerror = () => toast(`${file.name} could not be read.`);
  reader.readAsDataURL(file);
}

function pressed(button) {
  const holder = button.closest("[data-block]");
  if ("undo" in button.dataset) send({ undo: true });
  else if ("copy" in button.dataset)
    button.textContent = copyText(button.previousElementSibling.textContent) ? "Copied" : "Copy";
  else if ("add" in button.dataset) {
    const field = holder.querySelector("input");
    const sum = +(+field.value + +button.dataset.add).toPrecision(12);
    field.value = field.min ? Math.max(field.min, sum) : sum;
    send({ block: holder.dataset.block, value: field.value });
  } else if (holder) {
    const message = { block: holder.dataset.block, value: button.value };
    send(message);
    if (button.dataset.preview) showPreview(message, button.dataset.preview).catch(console.warn);
  }
}

document.addEventListener("input", ({ target }) => {
  if (!target.closest("[data-block]")) return;
  typingIn = target;
  const readout = target.type === "range" && target.nextElementSibling;
  if (readout)
    readout.textContent = readout.textContent.replace(/-?[\d.]+(e[-+]\d+)?/, target.value);
});

document.addEventListener("change", ({ target }) => {
  const holder = target.closest("[data-block]");
  typingIn = null;
  if (holder && target.type === "file") sendFile(holder.dataset.block, target);
  else if (holder) send({ block: holder.dataset.block, value: valueIn(holder, target) });
});

document.addEventListener("click", ({ target }) => {
  for (const popover of document.querySelectorAll(".popover[open]"))
    popover.open = popover.contains(target);
  if (target.closest("button")) pressed(target.closest("button"));
});

document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea")) target.blur(); // That sends it.
  if (key === "Escape") document.querySelector(".popover[open]")?.removeAttribute("open");
});

// Changes only what differs, so that the focus, open folds and the islands all stay.
function morph(element, html) {
  if (element.html === html && !element.querySelector("[data-block]")) return;
  element.html = html;
  Idiomorph.morph(element, html, {
    morphStyle: "innerHTML",
    ignoreActiveValue: typingIn === document.activeElement,
    callbacks: {
      beforeNodeMorphed: (old, fresh) => !(old.dataset?.island === "" && old.id === fresh.id),
      beforeAttributeUpdated: (name) => name !== "open",
    },
  });
}
