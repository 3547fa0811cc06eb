/** A key of a Salt file, read as the type that it should have. It remembers which keys were used. */
import * as pulumi from "@pulumi/pulumi";
import { nearest } from "../files/spelling";
import type { Warn } from "./options";
import { HOW_TO_RENDER, type References } from "./references";
import { SaltFileError, type Scalar, type Tree, where } from "./tree";

interface ReadContext {
  references: References;
  warn: Warn;
}

const BOOLEANS = new Map([
  ...["true", "yes", "on", "1"].map((text) => [text, true] as const),
  ...["false", "no", "off", "0"].map((text) => [text, false] as const),
]);
const KINDS = { scalar: "a single value", list: "a list", map: "a map", output: "an output" };
const MAX_DEPTH = 100;

export class Setting {
  private resolved?: Tree;
  private readonly children = new Map<string, Setting>();
  private readonly usedKeys = new Set<string>();
  private unusedKeysAre: "warned of" | "another formula's" | "ignored" = "warned of";

  constructor(
    private readonly context: ReadContext,
    private readonly written: Tree,
    readonly path: readonly string[] = [],
  ) {}

  get key(): string {
    return this.path.at(-1) ?? "";
  }

  get kind(): Tree["kind"] {
    return this.tree.kind;
  }

  get fileAndLine(): string {
    return where(this.written);
  }

  get file(): string {
    return this.written.file;
  }

  fail(problem: string): never {
    throw new SaltFileError(this.written, this.about(problem));
  }

  warn(problem: string): void {
    this.context.warn(`${this.fileAndLine}: ${this.about(problem)}`);
  }

  /** A key with no value counts as absent. */
  get(key: string): Setting | undefined {
    this.usedKeys.add(key);
    const child = this.peek(key);
    if (!child) this.children.get(key)?.warn("has no value, so it is not used.");
    return child;
  }

  /** Like `get`, without counting the key as used. */
  peek(key: string): Setting | undefined {
    const tree = this.mapping().get(key);
    const child = tree && this.child(key, tree);
    return child?.isEmpty() ? undefined : child;
  }

  require(key: string, fix: string): Setting {
    const child = this.get(key);
    if (child) return child;
    const misspelt = nearest(key, this.unusedKeys());
    return this.fail(`has no ${key}. ${misspelt === undefined ? fix : `Is "${misspelt}" meant to be that?`}`);
  }

  /** The values of a map whose keys are names of the user's choosing. */
  entries(): Setting[] {
    return [...this.mapping()].map(([key, tree]) => {
      this.usedKeys.add(key);
      return this.child(key, tree);
    });
  }

  keys(): string[] {
    return [...this.mapping().keys()];
  }

  /** A single value counts as a list of one. */
  items(): Setting[] {
    const { tree } = this;
    return tree.kind === "list" ? tree.items.map((item, index) => this.child(String(index), item)) : [this];
  }

  text(): string {
    const { text, references } = this.scalar("text");
    if (references !== "left") return text;
    return this.fail(
      `holds a \${…} that refers to nothing. Give it in the option parameters, or ${HOW_TO_RENDER}.`,
    );
  }

  secret(): pulumi.Output<string> {
    const { tree } = this;
    return pulumi.secret(tree.kind === "output" ? tree.value.apply(String) : this.scalar("text").text);
  }

  /** For a secret, whose text no message may quote. */
  matches(pattern: RegExp): boolean {
    return this.tree.kind === "scalar" && pattern.test(this.tree.text);
  }

  /** Above zero, as every number in these files is. */
  wholeNumber(unit?: string): number {
    const { value } = this.scalar("a number");
    const number = typeof value === "string" && /^\s*\d+(\.0*)?\s*$/.test(value) ? Number(value) : value;
    if (typeof number === "number" && Number.isSafeInteger(number) && number > 0) return number;
    const wanted =
      unit === undefined ? "a whole number above 0" : `a whole number of ${unit} above 0, with no unit`;
    return this.fail(`must be ${wanted}, not "${this.text()}".`);
  }

  /** `undefined` if it is not a spelling of true or false. */
  tryBoolean(): boolean | undefined {
    return this.tree.kind === "scalar" ? BOOLEANS.get(this.text().trim().toLowerCase()) : undefined;
  }

  boolean(): boolean {
    return this.tryBoolean() ?? this.fail("must be true or false.");
  }

  oneOf<const T extends string>(choices: readonly T[]): T {
    const text = this.text();
    return (
      choices.find((one) => one === text) ?? this.fail(`"${text}" is not one of: ${choices.join(", ")}.`)
    );
  }

  /** For a value that decides what is read. A misspelling is refused, since Pulumi deletes what is left out. */
  is(expected: string): boolean {
    const text = this.text();
    if (text !== expected && nearest(text.normalize("NFKC").trim(), [expected])) {
      this.fail(`"${text}" is not ${expected}, so this would be left out. Write exactly ${expected}.`);
    }
    return text === expected;
  }

  /** Data in another program's format, whose keys are not checked. */
  data(): unknown {
    const { tree } = this;
    if (this.path.length > MAX_DEPTH) throw new SaltFileError(this.written, "this value contains itself.");
    if (tree.kind === "map") return this.dataMap();
    if (tree.kind === "list") return this.items().map((item) => item.data());
    if (tree.kind === "scalar" && typeof tree.value === "number" && /^0\d+$/.test(tree.text)) {
      this.warn(
        "Salt reads a number with a leading zero as decimal. If this is a file mode, put it in quotes.",
      );
    }
    return tree.value;
  }

  dataMap(except: readonly string[] = []): Record<string, unknown> {
    const kept = this.entries().filter(({ key }) => !except.includes(key));
    return Object.fromEntries(kept.map((child) => [child.key, child.data()]));
  }

  /** Says that other formulas keep their keys in this map too. */
  shared(): this {
    this.unusedKeysAre = "another formula's";
    return this;
  }

  /** Leaves it out, with one warning in place of one for each of its keys. */
  skip(reason: string): void {
    this.warn(reason);
    this.unusedKeysAre = "ignored";
  }

  /** Warns of every key in here that was not used, and returns those that belong to other formulas. */
  reportUnused(): string[] {
    if (this.unusedKeysAre === "ignored") return [];
    const unused = this.unusedKeys().map((key) => this.child(key, this.mapping().get(key) ?? this.written));
    const used = [...this.children.values()].filter((child) => !unused.includes(child));
    const foreign = used.flatMap((child) => child.reportUnused());
    if (this.unusedKeysAre === "another formula's") {
      return [
        ...unused.filter((child) => !child.isReferenced()).map(({ path }) => path.join(":")),
        ...foreign,
      ];
    }
    for (const child of unused) {
      const meant = nearest(
        child.key,
        [...this.usedKeys].filter((key) => !this.mapping().has(key)),
      );
      const hint = meant === undefined ? "" : ` Did you mean "${meant}"?`;
      child.warn(`is not used.${hint}`);
    }
    return foreign;
  }

  private get tree(): Tree {
    return (this.resolved ??= this.context.references.resolve(this.written));
  }

  private about(problem: string): string {
    return this.path.length > 0 ? `${this.path.join(":")}: ${problem}` : problem;
  }

  private child(key: string, tree: Tree): Setting {
    const child = this.children.get(key) ?? new Setting(this.context, tree, [...this.path, key]);
    this.children.set(key, child);
    return child;
  }

  private unusedKeys(): string[] {
    return this.resolved?.kind === "map" ? this.keys().filter((key) => !this.usedKeys.has(key)) : [];
  }

  private isEmpty(): boolean {
    return this.tree.kind === "scalar" && this.tree.value === null;
  }

  /** Whether it is there for other keys to refer to. */
  private isReferenced(): boolean {
    return this.key === "_param" || this.context.references.visited.has(this.written);
  }

  private mapping(): ReadonlyMap<string, Tree> {
    const { tree } = this;
    if (tree.kind === "map") return tree.entries;
    return this.isEmpty()
      ? new Map()
      : this.fail(`must be a map of keys and values, not ${KINDS[tree.kind]}.`);
  }

  private scalar(wanted: string): Scalar {
    const { tree } = this;
    if (this.isEmpty()) return this.fail(`must be ${wanted}, but is empty.`);
    return tree.kind === "scalar" ? tree : this.fail(`must be ${wanted}, not ${KINDS[tree.kind]}.`);
  }
}
