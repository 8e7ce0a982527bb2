// A page's timers. Those that are due soon are waited for, and the late ones are run early on request.

// Milliseconds. A timer that is due later than this is a late one.
const SOON = 1000;
// Timers in a row, each set by the last, that are waited for. The rest are late ones.
const MOST_GENERATIONS = 4;
// Milliseconds that are waited after an interval shorter than this is set.
const WAIT_FOR_INTERVAL = 500;
// Milliseconds of the page's own time that are run through. Few readers wait longer.
const LATEST = 30000;
// Times that one function is run early. An animation would go on without end.
const MOST_EARLY_RUNS = 100;
// Milliseconds that running timers early may take on one page.
const LONGEST_HURRY = 3000;
// Milliseconds that the next frame is waited for, at most.
const LONGEST_FRAME = 100;

const nativeSetTimeout = window.setTimeout;
const nativeClearTimeout = window.clearTimeout;
const nativeSetInterval = window.setInterval;

const awaitedTimers = new Set();
const lateTimers = new Map(); // by id
const earlyRuns = new Map(); // by the function's text
let generation = 0; // of the timer that is running, or 0
let awaitsNewTimers = true;
let timeSkipped = 0;
let timeSpentHurrying = 0;

function pause(delay) {
  return new Promise((resolve) => nativeSetTimeout(resolve, delay));
}

// Lets the page's promises and observers run. A timer would take 4 ms for that.
function nextTask() {
  return new Promise((resolve) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = resolve;
    channel.port2.postMessage(null);
  });
}

function nextFrame() {
  const drawn = new Promise((resolve) => requestAnimationFrame(() => nativeSetTimeout(resolve)));
  return Promise.race([pause(LONGEST_FRAME), drawn]);
}

function stayBusyFor(delay) {
  if (!awaitsNewTimers) return;
  const id = nativeSetTimeout(() => awaitedTimers.delete(id), delay);
  awaitedTimers.add(id);
}

function runWork(work, values) {
  if (typeof work === "function") work.apply(window, values);
  else (0, eval)(String(work));
}

function addLateTimer(id, work, values, delay, repeats) {
  const period = Number(delay) || 0;
  const due = performance.now() + timeSkipped + period;
  if (period <= LATEST) lateTimers.set(id, { work, values, due, period, repeats });
}

function forgetTimer(id) {
  awaitedTimers.delete(id);
  lateTimers.delete(id);
  nativeClearTimeout(id);
}

window.setTimeout = (work, delay, ...values) => {
  const ownGeneration = generation + 1;
  const id = nativeSetTimeout(() => {
    forgetTimer(id);
    generation = ownGeneration;
    try {
      runWork(work, values);
    } finally {
      generation = 0;
    }
  }, delay);

  const isLate = delay > SOON || ownGeneration > MOST_GENERATIONS || !awaitsNewTimers;
  if (isLate) addLateTimer(id, work, values, delay, false);
  else awaitedTimers.add(id);
  return id;
};

window.setInterval = (work, delay, ...values) => {
  if (delay < WAIT_FOR_INTERVAL) stayBusyFor(WAIT_FOR_INTERVAL);
  const id = nativeSetInterval(work, delay, ...values);
  addLateTimer(id, work, values, delay, true);
  return id;
};

window.clearTimeout = forgetTimer;
window.clearInterval = forgetTimer;

// Returns the id of the late timer that is due first, unless there has been enough of those.
function nextLateTimer() {
  if (timeSpentHurrying > LONGEST_HURRY) return undefined;

  const ids = [...lateTimers.keys()].filter((id) => {
    const { work, due } = lateTimers.get(id);
    return due - performance.now() <= LATEST && (earlyRuns.get(String(work)) ?? 0) < MOST_EARLY_RUNS;
  });
  return ids.sort((first, second) => lateTimers.get(first).due - lateTimers.get(second).due)[0];
}

function runEarly(id) {
  const timer = lateTimers.get(id);
  const text = String(timer.work);
  earlyRuns.set(text, (earlyRuns.get(text) ?? 0) + 1);
  timeSkipped = Math.max(timeSkipped, timer.due - performance.now());

  if (timer.repeats) timer.due += timer.period;
  else forgetTimer(id);

  try {
    runWork(timer.work, timer.values);
  } catch {
    // It may fail only because it was run early, so that is no error of the page's.
  }
}

commands.hasLateTimers = () => nextLateTimer() !== undefined;

// Runs the late timers in their order, until one of them asks for data.
commands.hurry = async () => {
  exploring = true;
  awaitsNewTimers = false;
  const requestsBefore = requestCount;
  for (let id = nextLateTimer(); id !== undefined && requestCount === requestsBefore; id = nextLateTimer()) {
    const began = performance.now();
    runEarly(id);
    await nextTask();
    timeSpentHurrying += performance.now() - began;
  }
  awaitsNewTimers = true;
};
