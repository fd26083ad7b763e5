// The threshold's slider, and the histogram of scores over it.

function thresholdView(app) {
  const BINS = 40;
  const slider = $("threshold");
  const scores = review.contacts.map((contact) => contact.score).sort((a, b) => b - a);
  const low = Math.min(DATA.lowest_score, scores.at(-1) ?? Infinity);
  const high = Math.max(scores[0] ?? -Infinity, DATA.threshold + 0.2) + 0.01;
  const counts = new Array(BINS).fill(0);
  for (const score of scores) counts[Math.floor(((score - low) / (high - low)) * BINS)]++;

  function set(value) {
    app.threshold = clamp(value, low, high);
    app.refilter();
  }
  Object.assign(slider, { min: low, max: high, oninput: () => set(slider.valueAsNumber) });
  Object.assign($("threshold-reset"), { onclick: () => set(DATA.threshold), textContent: `Reset to ${DATA.threshold.toFixed(2)}` });

  function redraw() {
    slider.value = app.threshold;
    $("threshold-value").value = app.threshold.toFixed(2);
    $("threshold-reset").disabled = app.threshold === DATA.threshold;
    const context = freshContext($("histogram"));
    const { clientWidth: width, clientHeight: height } = $("histogram");
    counts.forEach((count, bin) => {
      const bar = height * Math.sqrt(count / Math.max(...counts, 1));
      context.fillStyle = low + ((bin + 1) / BINS) * (high - low) > app.threshold ? "#6cb8f0" : "#3b4857";
      context.fillRect((bin * width) / BINS, height - bar, width / BINS - 1, bar);
    });
  }
  return { redraw, nudge: (step) => set(app.threshold + step) };
}
