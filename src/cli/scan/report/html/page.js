// Sorts and filters the table of findings, and shows it a page at a time.

const table = /** @type {HTMLTableElement} */ (document.querySelector("#findings"));
const search = /** @type {HTMLInputElement} */ (document.querySelector("#filters input"));
const count = /** @type {HTMLOutputElement} */ (document.querySelector("#filters output"));
const more = /** @type {HTMLButtonElement} */ (document.querySelector("#more"));
const filters = [...document.querySelectorAll("select")];
const heads = [...table.querySelectorAll("th")];
const page = Number(table.dataset.page);
const collator = new Intl.Collator(undefined, { numeric: true });
const rows = [...table.tBodies[0].rows].map((element) => {
  const cells = [...element.cells].map((cell) => cell.textContent ?? "");
  return { element, cells, text: cells.join(" ").toLowerCase() };
});
let limit = page;

/** @param {number} most How many of the matching rows to show. */
function show(most) {
  limit = most;
  const words = search.value.toLowerCase().split(/\s+/);
  let matching = rows.filter((row) => words.every((word) => row.text.includes(word)));
  for (const filter of filters.filter((it) => it.value)) {
    const column = heads.findIndex((head) => head.textContent?.toLowerCase() === filter.name);
    matching = matching.filter((row) => row.cells[column] === filter.value);
  }
  const shown = document.createDocumentFragment();
  for (const { element } of matching.slice(0, limit)) {
    element.hidden = false;
    shown.append(element);
  }
  table.tBodies[0].replaceChildren(shown);
  count.value = `${matching.length} of ${rows.length}`;
  more.hidden = matching.length <= limit;
}

/**
 * Numbers sort from the largest, and text from A. A second click turns the order around.
 * @param {HTMLTableCellElement} head
 * @param {number} column
 */
function sort(head, column) {
  const isNumeric = "number" in rows[0].element.cells[column].dataset;
  const isDescending = head.ariaSort ? head.ariaSort === "ascending" : isNumeric;
  /** @param {(typeof rows)[number]} row */
  const number = (row) => Number(row.element.cells[column].dataset.number);
  rows.sort((a, b) => {
    const order = isNumeric ? number(a) - number(b) : collator.compare(a.cells[column], b.cells[column]);
    return isDescending ? -order : order;
  });
  heads.forEach((other) => (other.ariaSort = null));
  head.ariaSort = isDescending ? "descending" : "ascending";
  show(page);
}

heads.forEach((head, column) => head.addEventListener("click", () => sort(head, column)));
[search, ...filters].forEach((input) => input.addEventListener("input", () => show(page)));
more.addEventListener("click", () => show(2 * limit));
addEventListener("beforeprint", () => show(Infinity));
for (const bar of /** @type {NodeListOf<HTMLButtonElement>} */ (document.querySelectorAll(".chart button"))) {
  bar.addEventListener("click", () => {
    filters.forEach((filter) => (filter.value = filter.name === bar.name ? bar.value : ""));
    show(page);
    search.scrollIntoView();
  });
}
show(page);
