// The threshold's slider, and the histogram of scores over it.

function thresholdView(app) {
  const BINS = 40;
  const slider = $("threshold");
  let [low, high, counts] = [0, 1, []];

  function load() {
    [low, high] = DATA.slider_range;
    counts = new Array(BINS).fill(0);
    for (const { score } of review.contacts) counts[clamp(Math.floor(((score - low) / (high - low)) * BINS), 0, BINS - 1)]++;
    Object.assign(slider, { min: low, max: high });
    $("threshold-reset").textContent = `Reset to ${DATA.threshold.toFixed(2)}`;
  }

  function set(value) {
    app.threshold = value;
    app.refilter();
  }
  // To the two decimals that are shown, so that the figures are those of the threshold that is read.
  const slideTo = (value) => set(clamp(Math.round(100 * value) / 100, low, Math.ceil(100 * high) / 100));
  slider.oninput = () => slideTo(slider.valueAsNumber);
  $("threshold-reset").onclick = () => set(DATA.threshold);

  function redraw() {
    slider.value = app.threshold;
    $("threshold-reset").disabled = app.threshold === DATA.threshold;
    const context = freshContext($("histogram"));
    const { clientWidth: width, clientHeight: height } = $("histogram");
    counts.forEach((count, bin) => {
      const bar = height * Math.sqrt(count / Math.max(...counts, 1));
      context.fillStyle = low + ((bin + 1) / BINS) * (high - low) > app.threshold ? "#6cb8f0" : "#3b4857";
      context.fillRect((bin * width) / BINS, height - bar, width / BINS - 1, bar);
    });
  }
  return { load, redraw, nudge: (step) => slideTo(app.threshold + step) };
}
