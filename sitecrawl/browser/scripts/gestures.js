// What a reader's hands do: hovering, pressing, typing, scrolling and dragging.

// The share of the window's height that one step of scrolling covers, at least.
const SCROLL_STEP = 0.9;
// Steps to the end of a page, at most.
const MOST_SCROLL_STEPS = 200;
// Milliseconds of pause after each step.
const SCROLL_PAUSE = 15;
// Boxes that are scrolled besides the page itself.
const MOST_BOXES = 4;
// Pixels by which a box's content must exceed it for it to be scrolled.
const LEAST_OVERFLOW = 200;

// Pixels of width and of height below which nothing is taken for a map or a tour.
const SMALLEST_SURFACE = 150;
// Of those, this many are tried on one page.
const MOST_SURFACES = 3;
// Moves that one drag is made of, as a viewer follows only a pointer that it sees moving.
const DRAG_STEPS = 6;
// Pixels by which the wheel is turned, which zooms in by a level or two.
const WHEEL_TURN = -480;

function fire(element, types, place = {}) {
  for (const type of types) {
    const EventClass = type.startsWith("pointer") ? PointerEvent : MouseEvent;
    const pointer = { pointerId: 1, pointerType: "mouse", isPrimary: true };
    const travel = { bubbles: !type.endsWith("enter"), cancelable: true, composed: true, view: window };
    element.dispatchEvent(new EventClass(type, { ...pointer, ...travel, ...place }));
  }
}

function hoverOver(element) {
  fire(element, ["pointerover", "pointerenter", "mouseover", "mouseenter", "mousemove"]);
}

function press(element) {
  fire(element, ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]);
  if (listensFor(element, ["dblclick"])) fire(element, ["dblclick"]);
}

function reportChange(field) {
  for (const type of ["input", "change"]) {
    field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  }
}

function slide(slider) {
  slider.stepUp();
  reportChange(slider);
}

function choose(option) {
  option.selected = true;
  reportChange(option.closest("select"));
}

function typeInto(input, text) {
  // A framework watches the input's own setter, and would not see a change made through it.
  const setValue = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set;
  setValue.call(input, text);

  input.dispatchEvent(new KeyboardEvent("keydown", { bubbles: true }));
  input.dispatchEvent(new InputEvent("input", { bubbles: true }));
  input.dispatchEvent(new KeyboardEvent("keyup", { bubbles: true }));
}

// Hovers over the first link to each address.
commands.hover = (addresses) => {
  const wanted = new Set(addresses);
  for (const link of ownLinks()) {
    if (wanted.delete(pageOf(link))) hoverOver(link);
  }
};

// Scrolling.

function mayLoadAsItScrolls(element) {
  const isWatched = listensFor(element, ["scroll"]) || (watchesScrolling && element.clientHeight > innerHeight / 4);
  return (
    isWatched &&
    element.scrollHeight > element.clientHeight + LEAST_OVERFLOW &&
    /auto|scroll/.test(getComputedStyle(element).overflowY)
  );
}

// Resolves to the height that the box had.
async function scrollToEnd(box) {
  const height = box.scrollHeight;
  const step = Math.max(SCROLL_STEP * Math.min(innerHeight, box.clientHeight), height / MOST_SCROLL_STEPS);
  let position = box.scrollTop;
  while (position + box.clientHeight < height) {
    position += step;
    box.scrollTo({ top: position, behavior: "instant" });
    await nextFrame();
    await pause(SCROLL_PAUSE);
  }
  return height;
}

// Goes down the page, and any box that scrolls by itself.
// Resolves to their height, or to 0 if nothing watches the scrolling.
commands.scroll = async () => {
  exploring = true;
  const boxes = findAll("main, div, section, ul, ol, body").filter(mayLoadAsItScrolls);
  if (!watchesScrolling && !window.onscroll && !boxes.length) return 0;

  const page = document.scrollingElement ?? document.documentElement;
  boxes.sort((first, second) => second.clientWidth - first.clientWidth); // a menu at the side comes last
  let height = 0;
  for (const box of [page, ...boxes.slice(0, MOST_BOXES)]) height += await scrollToEnd(box);
  return height;
};

commands.top = () => scrollTo({ top: 0, behavior: "instant" });

// Dragging.

const draggedSurfaces = new Set();

// Returns whether an element may be a map or a tour: a canvas, or a box that can be dragged.
function isSurface(element) {
  const takesWheel = listensFor(element, ["wheel", "mousewheel"]);
  const isDragged = listensFor(element, GRABS) && (takesWheel || /grab|move/.test(getComputedStyle(element).cursor));
  if (element.localName !== "canvas" && !isDragged) return false;

  // A framework listens for every sort of event at its root.
  const isARoot = listensFor(element, ["submit"]);
  return !isARoot && Math.min(element.clientWidth, element.clientHeight) >= SMALLEST_SURFACE;
}

async function dragAcross(surface) {
  surface.scrollIntoView({ block: "center", behavior: "instant" });
  const { left, top, width, height } = surface.getBoundingClientRect();
  const at = (share) => ({ clientX: left + share * width, clientY: top + height / 2 });

  fire(surface, ["pointerdown", "mousedown"], { ...at(1), buttons: 1 });
  for (let step = DRAG_STEPS - 1; step >= 0; step--) {
    fire(surface, ["pointermove", "mousemove"], { ...at(step / DRAG_STEPS), buttons: 1 });
    await nextFrame();
  }
  fire(surface, ["pointerup", "mouseup"], at(0));

  const turn = { ...at(0.5), deltaY: WHEEL_TURN, bubbles: true, cancelable: true, composed: true };
  surface.dispatchEvent(new WheelEvent("wheel", turn));
  stayBusyFor(WAIT_FOR_INTERVAL); // a viewer glides on in frames, which no timer shows
}

// Drags and zooms what may be a map or a tour, once. Resolves to whether there was any.
commands.drag = async () => {
  exploring = true;
  const untried = findAll("canvas, div").filter((box) => !draggedSurfaces.has(box) && isSurface(box));
  const surfaces = untried.slice(0, MOST_SURFACES - draggedSurfaces.size);
  for (const surface of surfaces) {
    draggedSurfaces.add(surface);
    await dragAcross(surface);
  }
  return surfaces.length > 0;
};
