// A job's memory, from Slurm's message that it was killed. Follows explain/memory.py, which says why.
const logMemory = (() => {
  const MEGABYTE = 2 ** 20;

  /** Both in megabytes. @param {string} text */
  function reachedAndAllowed(text) {
    const found = logText.shapes.memory_kill.exec(text);
    if (!found) return null;
    const [used, limit] = [Number(found[2]), Number(found[3])];
    const inBytes = limit % MEGABYTE === 0 && (found[1] === "StepId=" || limit >= 256 * MEGABYTE);
    const divisor = inBytes ? MEGABYTE : 1024;
    return { used: Math.ceil(used / divisor), limit: Math.floor(limit / divisor) };
  }

  /** @param {number} megabytes */
  function nextRequest(megabytes) {
    const twice = 2 * megabytes;
    return twice > 900 ? `${Math.ceil(twice / 1024)}G` : `${Math.ceil(twice / 100) * 100}M`;
  }

  return { reachedAndAllowed, nextRequest };
})();
