// Shows one slide at a time, fits it to the screen, and keeps a speaker's window in step.
(() => {
  const [WIDTH, HEIGHT] = [1280, 720];
  const root = document.documentElement;
  const isSpeakers = location.search === "?notes";
  /** @type {Element[]} */
  let slides = [];
  /** @type {Window | null} */
  let partner = isSpeakers ? window.opener : null;
  let current = 0;

  /** @param {number} index @param {boolean} tell whether the other window should follow */
  function show(index, tell = true) {
    current = Math.max(0, Math.min(slides.length - 1, index));
    slides.forEach((slide, number) => slide.classList.toggle("current", number === current));
    history.replaceState(null, "", `#${slides[current].id}`);
    if (tell) send({ slide: current });
  }

  /** @param {{slide?: number}} message */
  function send(message) {
    partner?.postMessage({ deck: document.title, ...message }, "*"); // a file has no origin to name
  }

  /** @param {MessageEvent} event */
  function receive(event) {
    if (event.data?.deck !== document.title) return;
    const source = /** @type {Window | null} */ (event.source);
    if (source !== partner && source?.opener === window) {
      partner = source;
      send({ slide: current });
    } else if (source === partner && Number.isInteger(event.data.slide)) {
      show(event.data.slide, false);
    }
  }

  function resize() {
    const share = root.classList.contains("with-notes") ? 0.5 : 1;
    const scale = Math.min((innerWidth * share) / WIDTH, innerHeight / HEIGHT);
    root.style.setProperty("--scale", String(scale));
  }

  function toggleNotes() {
    const shown = root.classList.toggle("with-notes");
    document.getElementById("show-notes")?.setAttribute("aria-pressed", String(shown));
    resize();
  }

  function openSpeaker() {
    partner = window.open(`?notes#${slides[current].id}`, "speaker", "width=1100,height=700");
  }

  const [back, next] = [() => show(current - 1), () => show(current + 1)];
  const buttons = { back, next, "show-notes": toggleNotes, speaker: openSpeaker };
  for (const [id, action] of Object.entries(buttons)) {
    document.getElementById(id)?.addEventListener("click", action);
    document.getElementById(id)?.removeAttribute("hidden");
  }
  /** @type {Record<string, () => void>} */
  const keys = {
    arrowleft: back, pageup: back, arrowright: next, pagedown: next, " ": next,
    home: () => show(0), end: () => show(slides.length), n: toggleNotes, s: openSpeaker,
  };

  /** @param {KeyboardEvent} event */
  function press(event) {
    const action = keys[event.key.toLowerCase()];
    const pressesButton = event.key === " " && event.target instanceof HTMLButtonElement;
    if (!action || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  const follow = () => show(slides.findIndex((slide) => `#${slide.id}` === location.hash));
  addEventListener("load", () => {
    layOutSlides();
    slides = [...document.querySelectorAll(".slide")];
    root.classList.add("presenting");
    follow();
    resize();
    addEventListener("keydown", press);
    addEventListener("message", receive);
    addEventListener("hashchange", follow);
    addEventListener("resize", resize);
    if (isSpeakers) {
      toggleNotes();
      // The other window forgets this one when it is reloaded, or follows a link and comes back.
      setInterval(() => send({}), 500);
    }
  });
})();
