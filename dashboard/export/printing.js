// Runs in one tab that holds plotly.js and the `template`. Loading them takes longer than drawing many figures.

// Returns the figure as SVG, and leaves it on the page to be printed. Plotly lets long text run over the edge, so the
// view grows until it holds all text, and is then scaled to the printed width.
async function draw({data, layout}, width, height, printedWidth) {
  const address = await Plotly.toImage({data, layout: {...layout, template}}, {format: 'svg', width, height});
  document.body.innerHTML = decodeURIComponent(address.slice(address.indexOf(',') + 1));
  const svg = document.querySelector('svg');
  svg.style.display = 'block';
  const origin = svg.getBoundingClientRect();
  let [left, top, right, bottom] = [0, 0, width, height];
  for (const text of svg.querySelectorAll('text')) {
    const box = text.getBoundingClientRect();
    if (box.width) {
      [left, top] = [Math.min(left, box.left - origin.left - 1), Math.min(top, box.top - origin.top - 1)];
      [right, bottom] = [Math.max(right, box.right - origin.left + 1), Math.max(bottom, box.bottom - origin.top + 1)];
    }
  }
  const printedHeight = Math.ceil((bottom - top) * printedWidth / (right - left));
  svg.setAttribute('viewBox', [left, top, right - left, bottom - top].join(' '));
  svg.setAttribute('width', printedWidth);
  svg.setAttribute('height', printedHeight);
  const sheet = `@page { size: ${printedWidth}px ${printedHeight + 1}px; margin: 0 }`;
  document.head.innerHTML = `<style>${sheet} body { margin: 0 }</style>`;
  return new XMLSerializer().serializeToString(svg);
}
