// Helpers for the document. Text only ever goes in as text.

/** @param {string} id */
export const byId = (id) => typedById(id, HTMLElement);

/** @template {HTMLElement} T @param {string} id @param {new () => T} type @returns {T} */
export function typedById(id, type) {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${type.name} #${id}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {(Node | string)[]} children
 */
export function make(tag, className = "", ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** Leaves equal text alone, so that it can be selected and copied. @param {Node} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Shows lists in `parent`. Elements are reused by place, so that a click or the focus outlives an update.
 *
 * @template T
 * @param {HTMLElement} parent
 * @param {() => [element: HTMLElement, fill: (item: T) => void]} makeRow
 * @returns {(items: T[]) => void}
 */
export function listIn(parent, makeRow) {
  /** @type {ReturnType<typeof makeRow>[]} */
  const rows = [];
  return (items) => {
    rows.splice(items.length).forEach(([element]) => element.remove());
    items.forEach((item, index) => {
      const [element, fill] = (rows[index] ??= makeRow());
      fill(item);
      if (!element.parentNode) parent.append(element);
    });
  };
}

/** @param {HTMLElement} parent @returns {(figures: [label: string, value: string][]) => void} */
export function figuresIn(parent) {
  return listIn(parent, () => {
    const [term, detail] = [make("dt"), make("dd")];
    return [
      make("div", "", term, detail),
      ([label, value]) => {
        setText(term, label);
        setText(detail, value);
      },
    ];
  });
}

/** @param {HTMLSelectElement} select @returns {(options: [value: number | string, label: string][]) => void} */
export function optionsIn(select) {
  return listIn(select, () => {
    const option = make("option");
    return [
      option,
      ([value, label]) => {
        if (option.value !== String(value)) option.value = String(value);
        setText(option, label);
      },
    ];
  });
}

/** @param {string} form @param {string} field @param {(text: string) => void} use */
export function onSubmit(form, field, use) {
  byId(form).addEventListener("submit", (event) => {
    event.preventDefault();
    use(typedById(field, HTMLInputElement).value);
    // Merely emptied, a required field would be marked as invalid.
    typedById(form, HTMLFormElement).reset();
  });
}
