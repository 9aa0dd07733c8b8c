// Dataset.shuffle on 12,000 images that are sorted by class.

const shuffleModel = {
  images: 12_000,
  classes: 10,
  batch: 32,

  /** The labels of each batch of one epoch. @param {number} size Of the buffer. */
  epoch(size, seed = 2_463_534) {
    // Park and Miller's generator: unlike Math.random, it draws the same picture every time.
    const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
    const { images, classes, batch } = this;
    const line = Array.from({ length: images }, (_, n) => Math.floor((n * classes) / images));
    const buffer = line.slice(0, size);
    /** @type {number[][]} */
    const batches = Array.from({ length: images / batch }, () => []);
    for (let n = 0; n < images; n++) {
      const drawn = Math.floor(random() * buffer.length);
      batches[Math.floor(n / batch)].push(...buffer.splice(drawn, 1));
      if (n + size < images) buffer.push(line[n + size]);
    }
    return batches;
  },

  /** The mean number of classes in a batch. @param {number[][]} batches */
  mixing: (batches) => batches.reduce((sum, labels) => sum + new Set(labels).size, 0) / batches.length,

  /** Of a full buffer, with three float32 colours a pixel. @param {number} size @param {number} side */
  bytes: (size, side) => size * side * side * 3 * 4,
};

{
  const { number } = PlayChart;
  const sizes = [1, 100, 320, 600, 1200, 1800, 2400, 3600, 4800, 6000, 8000, 10_000, 12_000];
  const curve = sizes.map((size) => [size, shuffleModel.mixing(shuffleModel.epoch(size))]);
  // As in the episode's plot.
  const viridis = "440154 482878 3e4989 31688e 26828e 1f9e89 35b779 6ece58 b5de2b fde725".split(" ");
  const JOB_BYTES = 8 * 2 ** 30;
  const EVERY = 15;

  /** @param {number} bytes */
  const memory = (bytes) =>
    bytes < 1e6 ? `${number(bytes / 1e3, 2)} kB`
    : bytes < 1e9 ? `${number(bytes / 1e6, 2)} MB`
    : `${number(bytes / 1e9, 2)} GB`;

  playground("shuffle-buffer", {
    question: `You make the buffer large enough for half of the 12,000 sorted images. How many of the
      ten classes will the first batch hold?`,
    options: ["about two", "about five", "nine or ten"],
    right: 1,
    outcome: `The buffer fills from the front of the line, so it begins with the first five classes.
      The last class cannot appear until two fifths of the epoch have gone by.`,
    controls: {
      size: { label: "Buffer", values: sizes, start: 6000, words: (n) => `${number(n)} image${n > 1 ? "s" : ""}` },
      side: {
        label: "Image size",
        values: [28, 64, 128, 224, 384, 512],
        start: 224,
        words: (n) => `${n} by ${n} pixels`,
      },
    },
    key: {},
    tries: [
      "Go down to 320, the rule of thumb. Then enlarge the buffer until the first batches look like the last.",
      "Keep that buffer, and enlarge the images until the job runs out of memory.",
      "Go down to 28 pixels, as if you shuffled first and resized afterwards. Does the mixing suffer?",
    ],
    basis: `A simulation of \`shuffle(n).batch(32)\`, tested against tf.data.
      A pixel is three \`float32\` values. TensorFlow and the model need memory too.`,

    draw({ size, side }, chart) {
      const batches = shuffleModel.epoch(size);
      const mixing = shuffleModel.mixing(batches);
      const bytes = shuffleModel.bytes(size, side);

      const columns = chart({
        title: `Images in every ${EVERY}th batch, by class`,
        alt: "Each batch is a column, divided among the classes that it holds.",
        share: 0.6,
        height: 170,
        x: { from: 0, to: batches.length, label: "Batch number within the epoch" },
        y: { from: 0, to: 40, ticks: [0, 16, 32] },
      });
      /** @param {Element} box @param {number} label */
      const paint = (box, label) => box.setAttribute("style", `--fill: #${viridis[label]}; stroke-width: 0.4`);
      for (let n = 0; n < batches.length; n += EVERY) {
        const labels = batches[n].toSorted((a, b) => a - b);
        for (const label of new Set(labels)) {
          const rows = [labels.indexOf(label), labels.lastIndexOf(label) + 1];
          paint(columns.box([n + 1, n + EVERY - 1], rows, "grey"), label);
        }
      }
      columns.text(105, 37.5, "Class 0", "end", -5);
      for (const label of viridis.keys()) {
        paint(columns.box([105 + 20 * label, 125 + 20 * label], [36.3, 38.7], "grey"), label);
      }
      columns.text(305, 37.5, "9", "", 5);

      const rise = chart({
        title: "Classes in a batch, on average",
        alt: "A curve that rises from 1 with no buffer to nearly 10 when the buffer holds everything.",
        share: 0.4,
        height: 170,
        x: { from: 0, to: 12_000, ticks: [0, 4000, 8000, 12_000], label: "Images in the buffer" },
        y: { from: 0, to: 10 },
      });
      rise.line(curve, "blue");
      rise.dot(size, mixing, "blue");
      rise.text(size, mixing, mixing.toFixed(1), "strong halo", size < 12_000 ? 9 : -14, mixing < 3 ? 0 : 15);

      const fits = bytes < JOB_BYTES;
      const gauge = chart({
        title: `Memory: ${memory(bytes)}${fits ? "" : ", which is too much"}`,
        alt: "A bar shows how much of a job's memory the buffer takes.",
        height: 18,
        x: { from: 0, to: 100, ticks: [0, 25, 50, 75, 100], label: "Per cent of a job with --mem=8G" },
        y: { from: 0, to: 1, ticks: [] },
      });
      gauge.box([0, 100], [0, 1], "grey hollow");
      gauge.box([0, Math.min(100, (100 * bytes) / JOB_BYTES)], [0, 1], fits ? "blue" : "red");

      return `With \`shuffle(${size})\` a batch holds ${mixing.toFixed(1)} classes on average and the
        first holds ${new Set(batches[0]).size}, for ${memory(bytes)} of
        memory${fits ? "" : ": a job with `--mem=8G` would be killed"}.`;
    },
  });
}
