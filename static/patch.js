// Updates a tree in place. Replacing its markup would drop focus and typed
// text, swallow a click in progress, and restart every transition.

/**
 * Makes the children of `current` equal to those of `wanted`, which it uses up.
 * @param {Node} current
 * @param {Node} wanted
 */
export function patchChildren(current, wanted) {
  const have = [...current.childNodes];
  const want = [...wanted.childNodes];
  want.forEach((node, i) => (i < have.length ? patch(have[i], node) : current.appendChild(node)));
  have.slice(want.length).forEach((node) => node.remove());
}

/**
 * @param {ChildNode} current
 * @param {ChildNode} wanted
 */
function patch(current, wanted) {
  if (current.isEqualNode(wanted)) return;
  if (current.nodeName !== wanted.nodeName) {
    current.replaceWith(wanted);
  } else if (current instanceof Element) {
    patchAttributes(current, wanted);
    patchChildren(current, wanted);
  } else {
    current.nodeValue = wanted.nodeValue;
  }
}

/**
 * @param {Element} current
 * @param {Element} wanted
 */
function patchAttributes(current, wanted) {
  for (const name of current.getAttributeNames()) {
    // The reader opens and closes a details element.
    if (!wanted.hasAttribute(name) && name !== "open") current.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
}
