/** What mocha does around each file. One worker runs many files, one after another. */
import { appendFileSync } from "node:fs";
import { relative } from "node:path";

process.setSourceMapsEnabled(true);

const inParallel = process.env.MOCHA_WORKER_ID !== undefined;
const environment = { ...process.env };
let started: number;

export const mochaHooks = {
  beforeAll() {
    started = performance.now();
  },

  /** Mocha holds a worker's report back until its file has ended, and a failure's reason until the run has. */
  afterEach() {
    const test = this.currentTest;
    if (inParallel && test.isFailed()) console.error(`\nFAILED: ${test.fullTitle()}\n${test.err.stack}\n`);
  },

  afterAll() {
    for (const name of Object.keys(process.env)) if (!(name in environment)) delete process.env[name];
    Object.assign(process.env, environment);

    const [suite] = this.test.parent.suites;
    if (!process.env.TEST_TIMES_FILE || !suite) return;
    const seconds = ((performance.now() - started) / 1000).toFixed(0).padStart(5);
    appendFileSync(process.env.TEST_TIMES_FILE, `${seconds} s  ${relative(".", suite.file)}\n`);
  },
};
