/**
 * Lets Node require TypeScript. The tests start Node about a hundred times, and tsx, which also reads through
 * every library for ES module syntax, would nearly double each start.
 */
/* eslint-disable @typescript-eslint/no-require-imports */
/* global require, process, __dirname */
const { createHash } = require("node:crypto");
const { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { version } = require("esbuild/package.json");

const CACHE = join(__dirname, "../../node_modules/.cache/tests");
const OPTIONS = {
  loader: "ts",
  format: "cjs",
  target: "node20",
  sourcemap: "inline",
  sourcesContent: false,
  banner: '"use strict";',
};

function compiled(sourcefile) {
  const source = readFileSync(sourcefile, "utf8");
  const options = { ...OPTIONS, sourcefile };
  const digest = createHash("sha256").update(version + JSON.stringify(options) + source);
  const path = join(CACHE, digest.digest("hex"));
  if (existsSync(path)) return readFileSync(path, "utf8");
  const { code } = require("esbuild").transformSync(source, options);
  mkdirSync(CACHE, { recursive: true });
  // In one step, since other processes are reading.
  writeFileSync(`${path}.${process.pid}`, code);
  renameSync(`${path}.${process.pid}`, path);
  return code;
}

require.extensions[".ts"] = (module, path) => module._compile(compiled(path), path);
