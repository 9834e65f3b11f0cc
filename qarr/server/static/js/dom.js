// DOM construction. Strings become text nodes and are never parsed as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

export const getElement = (id) => document.getElementById(id);

/** Create `tag.class1.class2`. `properties` are DOM properties, such as `ariaLabel`. Falsy children are omitted. */
export function createElement(selector, properties = {}, ...children) {
  const [tagName, ...classNames] = selector.split(".");
  const element = Object.assign(document.createElement(tagName), properties);
  if (classNames.length) element.classList.add(...classNames);
  element.append(...children.filter(Boolean));
  return element;
}

/** Create a reference to the symbol `name` of icons.svg. */
export function createIcon(name) {
  const icon = document.createElementNS(SVG_NAMESPACE, "svg");
  icon.classList.add("icon");
  icon.ariaHidden = "true";
  icon.appendChild(document.createElementNS(SVG_NAMESPACE, "use")).setAttribute("href", `/static/icons.svg#${name}`);
  return icon;
}

export function createIconButton(iconName, label, onclick) {
  const properties = { type: "button", title: label, ariaLabel: label, onclick };
  return createElement("button.button.ghost.small.square", properties, createIcon(iconName));
}

/** Replace the children of `element`, and hide it when there are none. */
export function setContent(element, ...children) {
  element.replaceChildren(...children.filter(Boolean));
  element.hidden = !element.hasChildNodes();
}

/** Return whether a key press belongs to a form control or a dialog, and is therefore not a shortcut. */
export function isReservedKeyEvent(event) {
  return (
    event.isComposing || event.target.matches("input, select, textarea") || !!document.querySelector("dialog[open]")
  );
}
