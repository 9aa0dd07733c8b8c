// When each batch of map(read).cache().prefetch(1) is read, and when it is trained on.

const timelineModel = {
  /**
   * Two epochs, each timed from its own start. One reader means a plain, not a parallel, map.
   * @param {Record<string, number>} settings read, train, readers, cache and prefetch
   * @param {number} batches
   */
  epochs({ read, train, readers, cache, prefetch }, batches) {
    return [read, cache ? 0 : read].map((reading) => {
      /** @type {{asked: number, read: number[], train: number[]}[]} */
      const done = [];
      for (let n = 0; n < batches; n++) {
        const [began, ended] = done[n - 1]?.train ?? [0, 0];
        // The map is asked for a batch when the last step ends or, by prefetch, when it begins.
        const asked = prefetch ? began : ended;
        // A parallel map does not wait to be asked: it works up to `readers` batches ahead.
        const earlier = done[n - readers];
        const start = readers === 1 ? asked : earlier ? Math.max(earlier.asked, earlier.read[1]) : 0;
        const step = Math.max(start + reading, ended);
        done.push({ asked, read: [start, start + reading], train: [step, step + train] });
      }
      return { batches: done, time: done[batches - 1].train[1] };
    });
  },
};

{
  const BATCHES = 8;
  const times = [5, 10, 15, 20, 25, 30, 40, 50, 60];
  const ms = (/** @type {number} */ time) => `${time} ms`;

  playground("pipeline-timeline", {
    question: `A batch takes 30 ms to read and 10 ms to train on, and your pipeline prefetches. You move
      to a GPU that is twice as fast. How long does an epoch take now?`,
    options: ["half as long", "about a sixth less", "almost as long"],
    right: 2,
    outcome: `An epoch of eight batches falls from 250 ms to 245. The reader sets the pace, so the faster
      GPU only waits longer. Move the training step to 5 ms, and watch.`,
    controls: {
      read: { label: "Reading a batch", values: times, start: 30, words: ms },
      train: { label: "Training step", values: times, start: 10, words: ms },
      readers: {
        label: "Parallel `map`",
        values: [1, 2, 3, 4],
        start: 1,
        words: (cores) => (cores > 1 ? `${cores} cores` : "off: 1 core"),
      },
      cache: { label: "`cache()`", start: 0 },
      prefetch: { label: "`prefetch(1)`", start: 1 },
    },
    key: { "orange pale": "Reading a batch", "blue pale": "Training on it", "grey line dotted": "The GPU waits" },
    tries: [
      "Add cores until the GPU stops waiting. Does one more help?",
      "Go back to one core, and tick `cache()`. Which epoch gains?",
      "With one core, find the two times for which `prefetch` saves the largest share.",
    ],
    basis: `A schedule worked out from the sliders, and tested against tf.data.
      No GPU was measured. Real pipelines add a little time of their own.`,

    draw(settings, chart) {
      const { read, train, readers, cache } = settings;
      const epochs = timelineModel.epochs(settings, BATCHES);
      const inTurns = BATCHES * (read + train);
      const busy = epochs.map(({ time }) => `${Math.round((100 * BATCHES * train) / time)}%`);

      epochs.forEach(({ batches, time }, epoch) => {
        const cached = cache && epoch;
        const lanes = chart({
          title: `Epoch ${epoch + 1}: ${ms(time)}, GPU busy ${busy[epoch]}`,
          alt: "A timeline of eight batches, with a row for each core and one for the GPU.",
          height: 28 * (readers + 1),
          left: 50,
          x: { from: 0, to: inTurns, label: "Milliseconds into the epoch" },
          y: { from: readers + 1.1, to: 0, ticks: [] },
        });
        for (let lane = 0; lane <= readers; lane++) {
          lanes.text(0, lane + 0.5, lane < readers ? `Core ${lane + 1}` : "GPU", "end", -7);
        }
        if (cached) lanes.text(0, readers / 2, "Nothing to read: it is cached", "muted", 4);
        lanes.line([[0, readers + 0.5], [time, readers + 0.5]], "grey dotted");
        batches.forEach((batch, n) => {
          const core = n % readers;
          if (!cached) lanes.box(batch.read, [core + 0.1, core + 0.9], "orange pale", `${n + 1}`);
          lanes.box(batch.train, [readers + 0.1, readers + 0.9], "blue pale", `${n + 1}`);
        });
      });

      const [first, second] = epochs;
      const pace =
        first.time === inTurns ? "reading and training take turns"
        : first.time > read + BATCHES * train ? "reading sets the pace"
        : "training sets the pace";
      const later = cache ? `the second, from the cache, takes ${ms(second.time)}` : "the second is the same";
      return `In the first epoch ${pace}, so it takes ${ms(first.time)} with the GPU busy for ${busy[0]} of
        that, and ${later}.`;
    },
  });
}
