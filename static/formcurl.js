// Keeps a form's "Copy as curl" equal to what is typed in it. The broker writes
// the command, so that quoting has one home.
import { readdress } from "./copy.js";

for (const form of document.querySelectorAll("form[data-curl]")) {
  const details = form.querySelector("details.curl");
  let newest = 0;

  const update = async () => {
    if (!details.open) return;
    const turn = ++newest;
    const command = await commandOf(form).catch(() => "# The broker did not give the command for this form.");
    if (turn !== newest) return;
    details.querySelector("pre").textContent = command;
    readdress(details);
  };
  details.addEventListener("toggle", update);
  form.addEventListener("input", update);
}

/**
 * @param {HTMLFormElement} form
 * @returns {Promise<string>}
 */
async function commandOf(form) {
  const reply = await fetch(form.dataset.curl, { method: "POST", body: new URLSearchParams(new FormData(form)) });
  if (!reply.ok) throw new Error(`status ${reply.status}`);
  return new DOMParser().parseFromString(await reply.text(), "text/html").querySelector(".command pre").textContent;
}
