// Copies the text beside a data-copy button. The broker cannot know a proxy's
// prefix, so a command first gets the address that this page was reached at.
const { root, origin } = document.body.dataset;
const base = new URL(`${root}..`, location.href).href.replaceAll("'", "%27");

/** @param {ParentNode} tree */
export function readdress(tree) {
  for (const command of tree.querySelectorAll(".command pre")) {
    command.textContent = command.textContent.replace(`${origin}/v1/`, () => `${base}v1/`);
  }
}

readdress(document);

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const text = button.parentElement.querySelector("pre");
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(text); // plain HTTP has no clipboard
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
});
