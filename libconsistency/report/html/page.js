"use strict";

// Blues within the bound, and yellow to dark red beyond it, so that the jump at 1 cannot be missed.
function colourOf(error) {
  const mix = (from, to, t) => from.map((x, i) => Math.round(x + (to[i] - x) * t));
  if (error < 0) return [200, 200, 200]; // Not in the sample.
  if (error <= 1) return mix([247, 250, 253], [76, 141, 201], Math.max(0, 1 + Math.log10(error) / 3));
  const t = Math.min(1, Math.log10(error) / 3);
  return t < 0.5 ? mix([255, 196, 0], [230, 60, 30], 2 * t) : mix([230, 60, 30], [110, 0, 30], 2 * t - 1);
}

// A cell is four doubles: the error, a, b, and the element that they belong to.
function cellsOf(base64) {
  const numbers = new Float64Array(Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);
  return Array.from({ length: numbers.length / 4 }, (_, i) => numbers.subarray(4 * i, 4 * i + 4));
}

function unravel(offset, shape) {
  const place = [];
  for (let axis = shape.length - 1; axis >= 0; --axis) {
    place[axis] = offset % shape[axis];
    offset = Math.floor(offset / shape[axis]);
  }
  return place;
}

function showMap(figure) {
  const { shape, block, grid, digits } = JSON.parse(figure.dataset.layout);
  const cells = cellsOf(figure.dataset.cells);
  const [height, width] = [1, 1, ...grid].slice(-2);
  const leading = grid.slice(0, -2);
  const canvas = figure.querySelector("canvas");
  const readout = figure.querySelector("output");
  const worst = cells.reduce((best, cell, i) => (cell[0] > cells[best][0] ? i : best), 0);

  const pickers = leading.map((count, axis) => {
    const select = document.createElement("select");
    for (let i = 0; i < count; ++i) {
      const [first, end] = [i * block[axis], Math.min((i + 1) * block[axis], shape[axis])];
      select.add(new Option(end - first > 1 ? `${first}:${end}` : first, i));
    }
    select.value = unravel(worst, grid)[axis];
    const label = document.createElement("label");
    label.append(`axis ${axis} `, select);
    figure.querySelector(".pickers").append(label);
    return select;
  });
  const firstCell = () => pickers.reduce((at, s, axis) => at * leading[axis] + Number(s.value), 0) * height * width;

  function describe([error, a, b, element]) {
    if (error < 0) {
      readout.value = "not in the sample";
      return;
    }
    const place = unravel(element, shape).join(", ");
    const number = (x, count) => Number(x.toPrecision(count));
    readout.value = `(${place})  a = ${number(a, digits)}  b = ${number(b, digits)}  error / bound = ${number(error, 3)}`;
  }

  function draw() {
    const slice = cells.slice(firstCell(), firstCell() + height * width);
    const pixels = Uint8ClampedArray.from(slice.flatMap((cell) => [...colourOf(cell[0]), 255]));
    canvas.getContext("2d").putImageData(new ImageData(pixels, width, height), 0, 0);
    describe(slice.reduce((best, cell) => (cell[0] > best[0] ? cell : best)));
  }

  Object.assign(canvas, { width, height });
  const zoom = Math.min(40, 800 / width, 400 / height);
  canvas.style.width = `${Math.max(24, width * zoom)}px`;
  canvas.style.height = `${Math.max(24, height * zoom)}px`;
  canvas.addEventListener("pointermove", (event) => {
    const along = (offset, extent, count) => Math.max(0, Math.min(count - 1, Math.floor((offset / extent) * count)));
    const row = along(event.offsetY, canvas.clientHeight, height);
    describe(cells[firstCell() + row * width + along(event.offsetX, canvas.clientWidth, width)]);
  });
  figure.addEventListener("change", draw);
  const stops = [[0.001, 0], [1, 50], [1.001, 50], [31.6, 75], [1000, 100]];
  figure.querySelector(".scale").style.background =
    `linear-gradient(to right, ${stops.map(([error, at]) => `rgb(${colourOf(error)}) ${at}%`)})`;
  draw();
}

document.querySelectorAll("figure.map").forEach(showMap);
