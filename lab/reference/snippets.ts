/** Type-checks the TypeScript in the docs. A snippet may leave out its imports, and assume a `config`. */
import { join, relative } from "node:path";
import ts from "typescript";
import { CHECKOUT } from "./source";

const ASSUMED = `
import * as sdk from "pulumi-private-cloud";
import * as engine from "@pulumi/pulumi";
declare global {
  export import pulumi = engine;
  const config: engine.Config;
  const { readFileSync }: typeof import("node:fs");
  const { GlanceImportedImage, HeatRemoteStack, HeatStackSnapshot, LibvirtCluster, LibvirtDomain,
    LibvirtDomainSnapshot, LibvirtNetwork, LibvirtPool, LibvirtVolume, NovaServer, ZunContainer }: typeof sdk;
}`;

/** Each snippet as a file, padded so that its lines have the numbers that they have on the page. */
export function snippetFiles(pages: Map<string, string>): Map<string, string> {
  const files = new Map([[join(CHECKOUT, "assumed.ts"), ASSUMED]]);
  for (const [path, page] of pages) {
    for (const { index, 1: code } of page.matchAll(/^```ts\n([^]*?)^```/gm)) {
      const padding = "\n".repeat(page.slice(0, index).split("\n").length);
      files.set(`${path}.${index}.ts`, `${padding}${code}\nexport {};`);
    }
  }
  return files;
}

export function snippetErrors(program: ts.Program): string[] {
  const snippets = program.getSourceFiles().filter(({ fileName }) => /\.md\.\d+\.ts$/.test(fileName));
  return snippets.flatMap((file) =>
    [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
      ({ start = 0, messageText }) => {
        const page = relative(CHECKOUT, file.fileName).replace(/\.\d+\.ts$/, "");
        return `${page}:${file.getLineAndCharacterOfPosition(start).line + 1}: ${ts.flattenDiagnosticMessageText(messageText, " ")}`;
      },
    ),
  );
}
