// Prepare tables, figures and equations for a narrow screen. phones.css decides when it is one.
document.addEventListener("DOMContentLoaded", async () => {
  const all = (selector) => document.querySelectorAll(`.bd-article :is(${selector})`);
  all(".bayesfin-figure, section > p:has(> img)").forEach(offerEnlargement);
  await window.MathJax?.startup?.promise;
  all("mjx-math").forEach(allowLineBreaks);
  all("span.math").forEach(keepPunctuation);
  all("table.table:not(.bayesfin-recorded)").forEach(labelCells);
  all("pre, .output, .pst-scrollable-table-container, div.math > mjx-container").forEach(hintAtScrolling);
});

// A table of sentences becomes a card for each row, so each cell must know its column's name.
function labelCells(table) {
  const cells = [...table.querySelectorAll("td")].filter((cell) => cell.textContent.trim());
  if (!table.tHead || cells.every((cell) => cell.textContent.length < 50)) return;
  const names = table.tHead.rows[0].cells;
  for (const cell of cells) {
    const label = Object.assign(document.createElement("span"), { className: "bayesfin-column" });
    label.innerHTML = names[cell.cellIndex].innerHTML; // with its typeset maths
    cell.prepend(label);
  }
  table.classList.add("bayesfin-cards");
}

// The picture grows where it stands, so that its sliders and caption stay at hand.
function offerEnlargement(figure) {
  const button = Object.assign(document.createElement("button"), { textContent: "Enlarge" });
  figure.insertBefore(button, figure.querySelector("figcaption"));
  figure.classList.add("bayesfin-zoom");
  figure.addEventListener("click", ({ target }) => {
    if (!target.matches("img, button")) return;
    button.textContent = figure.classList.toggle("enlarged") ? "Shrink" : "Enlarge";
  });
}

// MathJax 3 never breaks a line. We group its atoms into clauses, which \qquad separates, and
// those into terms, which start at a relation or a binary operator outside all brackets.
function allowLineBreaks(math) {
  const add = (parent, tag) => parent.appendChild(document.createElement(tag));
  const isOperator = (atom) => atom?.matches("mjx-mo:is([space='3'], [space='4'])");
  let clause, term, depth = 0;
  for (const atom of [...math.children]) {
    if (!depth && atom.querySelector(":scope > mjx-mspace:only-child")?.style.width === "2em") {
      atom.remove();
      clause = term = null;
      continue;
    }
    clause ??= add(math, "mjx-clause");
    // In "= -x" the sign belongs to x, and in "+ (x)" the bracket is no operator.
    const opened = atom.querySelectorAll(".mjx-c28, .mjx-c5B, .mjx-c7B").length;
    const starts = !depth && !opened && isOperator(atom) && !isOperator(term?.lastChild);
    if (starts || !term) term = add(clause, "mjx-term");
    term.append(atom);
    // An inline formula cannot scroll, so it may break within brackets too.
    if (!math.hasAttribute("display")) continue;
    depth += opened - atom.querySelectorAll(".mjx-c29, .mjx-c5D, .mjx-c7D").length;
  }
}

// Browsers would start a line with the full stop, or the "-th", that follows a formula.
function keepPunctuation(formula) {
  const text = formula.nextSibling;
  const ending = text?.nodeValue?.match(/^(-th\b|[.,;:?)]+)/)?.[0];
  if (!ending) return;
  text.splitText(ending.length);
  const terms = formula.querySelectorAll("mjx-term");
  if (terms.length < 2) return formula.append(text);
  // The formula may wrap, so its ending joins the last term, in the font of the prose.
  const mark = document.createElement("span");
  const { fontFamily, fontSize } = getComputedStyle(formula.parentNode);
  Object.assign(mark.style, { fontFamily, fontSize });
  mark.append(text);
  terms[terms.length - 1].append(mark);
}

// Phones hide their scroll bars, and a table or formula that is cut off may look complete.
function hintAtScrolling(box) {
  const update = () => {
    box.classList.toggle("bayesfin-scrolls", box.scrollWidth > box.clientWidth + 2);
    box.classList.toggle("at-end", box.scrollLeft + box.clientWidth > box.scrollWidth - 3);
    if (box.matches("mjx-container.bayesfin-scrolls")) box.tabIndex = 0;
  };
  new ResizeObserver(() => requestAnimationFrame(update)).observe(box);
  box.addEventListener("scroll", update);
}
