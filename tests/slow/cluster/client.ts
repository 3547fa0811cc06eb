/** A client that keeps polling guests over the network. Their kernels refuse its connections, which is an answer. */
import { connect } from "node:net";

const POLL_MS = 100;
const ANSWER_WITHIN_MS = 900;

/** For each address, the longest time in which it gave no answer while `work` ran. */
export async function longestSilences(addresses: string[], work: () => Promise<unknown>) {
  const answers = addresses.map(() => [performance.now()]);
  function poll(host: string, index: number) {
    const socket = connect({ host, port: 80, timeout: ANSWER_WITHIN_MS });
    socket.on("timeout", () => socket.destroy());
    socket.on("error", ({ code }: NodeJS.ErrnoException) => {
      if (code === "ECONNREFUSED") answers[index].push(performance.now());
    });
  }
  const timer = setInterval(() => addresses.forEach(poll), POLL_MS);
  try {
    await work();
  } finally {
    clearInterval(timer);
  }
  return answers.map((times) => {
    const gaps = times.map((from, index) => ({ from, to: times[index + 1] ?? performance.now() }));
    return gaps.sort((a, b) => b.to - b.from - (a.to - a.from))[0];
  });
}
