// Where the viewer is: a mission, a view, a moment and a selection. The URL's fragment holds all
// of it, so a link shows the same to anyone, and none of it reaches a proxy's log.

const OPTIONS = ["seq", "node", "q", "agent", "family", "explain"];
export const VIEWS = ["medium", "field", "timeline"];

export const place = {};
let listener = () => {};
let pendingWrite;
let knownHash;

function read() {
  knownHash = location.hash;
  const [path, query] = location.hash.slice(2).split(/\?(.*)/s);
  const [mission, view] = path.split("/");
  const options = new URLSearchParams(query);
  place.mission = /^[\w~][\w.:~-]*$/.test(mission) ? mission : null;
  place.view = VIEWS.includes(view) ? view : VIEWS[0];
  for (const name of OPTIONS) place[name] = options.get(name) || null;
  for (const name of ["seq", "explain"]) {
    place[name] = /^[1-9]\d{0,14}$/.test(place[name]) ? Number(place[name]) : null;
  }
}

export function linkTo(changes) {
  const there = { ...place, ...changes };
  const options = OPTIONS.filter((name) => there[name]).map((name) => [name, there[name]]);
  const query = new URLSearchParams(options).toString();
  return `#/${there.mission}/${there.view}${query && "?"}${query}`;
}

// For scrubbing and typing, which must not fill the history. Browsers limit how often a page may
// rewrite its URL, so that happens a few times a second.
export function move(changes) {
  Object.assign(place, changes);
  pendingWrite ??= setTimeout(() => {
    pendingWrite = null;
    // A link that was clicked just now has changed the URL, and its event is still to come.
    if (!place.mission || location.hash !== knownHash) return;
    history.replaceState(null, "", linkTo({}));
    knownHash = location.hash;
  }, 350);
  listener();
}

export function onMove(callback) {
  listener = callback;
  addEventListener("hashchange", () => {
    read();
    listener();
  });
  read();
  listener();
}
