/** Holds the docs and the API report to the code. With `--write`, brings what is generated up to date. */
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { apiReport } from "./api-report";
import { inputNamesFile } from "./input-names";
import { linkErrors } from "./links";
import { messageErrors } from "./messages";
import { snippetErrors, snippetFiles } from "./snippets";
import { CHECKOUT, compile } from "./source";
import { withTables } from "./tables";
import { tooltipErrors } from "./tooltips";

const paths = ["README.md", ...readdirSync(join(CHECKOUT, "docs")).map((file) => join("docs", file))];
const pages = new Map(
  paths
    .filter((path) => path.endsWith(".md"))
    .map((path) => [join(CHECKOUT, path), readFileSync(join(CHECKOUT, path), "utf8")]),
);
const program = compile(snippetFiles(pages));
const problems = [
  ...snippetErrors(program),
  ...tooltipErrors(program),
  ...messageErrors(),
  ...[...pages].flatMap(([path, page]) => linkErrors(path, page)),
];

const generated = new Map([...pages].map(([path, page]) => [path, withTables(program, page)]));
generated.set(join(CHECKOUT, "docs", "api.txt"), apiReport(program));
generated.set(join(CHECKOUT, "sdk", "core", "input-names.ts"), inputNamesFile());
for (const [path, text] of generated) {
  if (existsSync(path) && readFileSync(path, "utf8") === text) continue;
  if (process.argv.includes("--write")) writeFileSync(path, text);
  else
    problems.push(
      `${relative(CHECKOUT, path)} differs from the code. If that is meant, run \`npm run format\`.`,
    );
}

for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
