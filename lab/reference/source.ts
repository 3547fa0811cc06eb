/** The package's public entry points, as the compiler sees them. */
import { join, resolve } from "node:path";
import ts from "typescript";

export const CHECKOUT = resolve(__dirname, "../..");

export const ENTRY_POINTS = {
  "pulumi-private-cloud": "sdk/index.ts",
  "pulumi-private-cloud/bootstrap": "sdk/bootstrap/index.ts",
  "pulumi-private-cloud/salt": "sdk/salt/index.ts",
};

/** @param extraFiles Files that exist only in memory, by path. */
export function compile(extraFiles: Map<string, string>): ts.Program {
  const config: unknown = ts.readConfigFile(join(CHECKOUT, "tsconfig.json"), (path) =>
    ts.sys.readFile(path),
  ).config;
  const options = { ...ts.parseJsonConfigFileContent(config, ts.sys, CHECKOUT).options, incremental: false };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => extraFiles.get(path) ?? ts.sys.readFile(path);
  const entries = Object.values(ENTRY_POINTS).map((path) => join(CHECKOUT, path));
  return ts.createProgram([...entries, ...extraFiles.keys()], options, host);
}

export function exportsOf(program: ts.Program, entry: string): ts.Symbol[] {
  const checker = program.getTypeChecker();
  const file = program.getSourceFile(join(CHECKOUT, entry));
  const module = file && checker.getSymbolAtLocation(file);
  if (!module) throw new Error(`${entry} is not a module.`);
  return checker
    .getExportsOfModule(module)
    .map((symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function isOurs(symbol: ts.Symbol | undefined): boolean {
  const file = symbol?.declarations?.[0]?.getSourceFile().fileName;
  return file !== undefined && !file.includes("/node_modules/");
}
