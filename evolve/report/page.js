"use strict";
const { figures, labels, rows } = JSON.parse(document.getElementById("data").textContent);

async function drawCharts() {
  const options = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["resetScale2d", "toImage"]],
  };
  for (const [index, place] of document.querySelectorAll(".chart").entries()) {
    const { data, layout } = figures[index];
    for (const trace of data.filter((trace) => trace.individuals)) {
      trace.hovertext = trace.individuals.map((row) => labels[row]);
      trace.hoverinfo = "text";
    }
    // On a touch screen, dragging must scroll the page.
    layout.dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
    await Plotly.newPlot(place, data, layout, options);
    await new Promise((resolve) => setTimeout(resolve));
  }
  document.body.dataset.drawn = figures.length;
}

function showIndividuals(section) {
  const [body, more] = [section.querySelector("tbody"), section.querySelector("#more")];
  const headings = [...section.querySelectorAll("th")];
  const order = new Intl.Collator("en", { numeric: true });
  let count = 20;

  function fill() {
    body.replaceChildren();
    for (const row of rows.slice(0, count)) {
      const line = body.insertRow();
      for (const value of row) {
        const isFraction = typeof value === "number" && !Number.isInteger(value);
        line.insertCell().textContent = isFraction ? Number(value.toPrecision(5)) : value;
      }
    }
    more.hidden = count >= rows.length;
    more.textContent = `Show more (${count} of ${rows.length.toLocaleString("en")})`;
  }

  function sortBy(column) {
    const sign = headings[column].ariaSort === "ascending" ? -1 : 1;
    for (const heading of headings) heading.ariaSort = null;
    headings[column].ariaSort = sign > 0 ? "ascending" : "descending";
    rows.sort(({ [column]: a }, { [column]: b }) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "number" && typeof b === "number" ? a - b : order.compare(a, b));
    });
    fill();
  }

  headings.forEach((heading, column) => heading.addEventListener("click", () => sortBy(column)));
  more.addEventListener("click", () => {
    count *= 5;
    fill();
  });
  fill();
}

if (rows.length) showIndividuals(document.getElementById("individuals"));
drawCharts();
