// Follows a mission's server-sent events. `EventSource` cannot send a token, so this uses `fetch`.

import { Problem, answered, request, sleep } from "./api.js";

// The server speaks every 10 seconds, so a longer silence is a dead connection.
const SILENCE_MILLISECONDS = 25_000;
const ERASING = /"kind":"(erase|complete)"/;

export function follow(mission, after, { onOpen, onEvent, onOutage, onEnd }, signal) {
  let connection;

  async function listen() {
    connection = new AbortController();
    const response = await request(
      `missions/${mission}/watch`,
      {},
      {
        headers: { "Last-Event-ID": after },
        signal: AbortSignal.any([signal, connection.signal]),
      },
    );
    onOpen();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; ;) {
      const watchdog = setTimeout(() => connection.abort(), SILENCE_MILLISECONDS);
      const { value, done } = await answered(reader.read()).finally(() => clearTimeout(watchdog));
      if (done) throw new Problem(0, "The server has stopped.");
      const messages = (rest + value).split("\n\n");
      rest = messages.pop();
      const latest = messages.findLast((message) => message.startsWith("id: "));
      const erases = messages.some((message) => ERASING.test(message));
      if (latest) onEvent((after = parseInt(latest.slice(4))), erases);
      const failure = messages.find((message) => message.startsWith("event: problem"));
      if (failure) {
        const { status, detail } = JSON.parse(failure.slice(failure.indexOf("{")));
        throw new Problem(status, detail);
      }
    }
  }

  // A browser has six connections to a server, so a hidden tab gives up its own.
  document.addEventListener("visibilitychange", () => document.hidden && connection?.abort(), {
    signal,
  });
  (async () => {
    while (!signal.aborted) {
      try {
        if (!document.hidden) await listen();
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        if (signal.aborted) return;
        if (!error.isOutage) return onEnd(error);
        if (!document.hidden) onOutage(error);
      }
      await sleep(document.hidden ? 200 : 1000);
    }
  })();
}
