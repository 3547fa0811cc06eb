/** Resolves reclass's `${a:b:c}` on demand, so that a part of the file that nobody reads cannot fail. */
import * as pulumi from "@pulumi/pulumi";
import { SaltFileError, type Scalar, type Tree, treeOf } from "./tree";

export const HOW_TO_RENDER =
  "render the file with `salt-call pillar.items --out=json > pillar.json` and read that";

/** Shell expansions such as `${x:-y}` and `${#x}` do not match, so scripts in user data keep them. */
const REFERENCE = /^\w[\w./-]*(:\w[\w./-]*)*$/;

type Piece = string | pulumi.Output<unknown>;

/** Where the `${` at `start` closes, or -1. */
function closingBrace(text: string, start: number): number {
  let depth = 0;
  for (let at = start + 1; at < text.length; at++) {
    if (text[at] === "{") depth++;
    if (text[at] === "}" && --depth === 0) return at;
  }
  return -1;
}

const isText = (piece: Piece) => typeof piece === "string";

export class References {
  /** What a reference has led through. */
  readonly visited = new Set<Tree>();
  private readonly parameters: Tree;
  private readonly resolving = new Set<Tree>();

  /** @param isReclass In a reclass file `\${` is always an escape. Elsewhere it may be a shell's own. */
  constructor(
    private readonly root: Tree,
    parameters: object = {},
    private readonly isReclass = false,
  ) {
    this.parameters = treeOf(parameters, { file: "the option parameters" });
  }

  /** What `tree` stands for. What is inside a map or a list is left for later. */
  resolve(tree: Tree): Tree {
    if (tree.kind !== "scalar" || tree.references || !tree.text.includes("${")) return tree;
    if (this.resolving.has(tree)) {
      throw new SaltFileError(
        tree,
        "this reference leads back to itself. Give one key in the circle a value.",
      );
    }
    this.resolving.add(tree);
    try {
      return this.expand(tree, tree.text);
    } finally {
      this.resolving.delete(tree);
    }
  }

  private expand(origin: Scalar, text: string): Tree {
    const pieces: Piece[] = [];
    let references: Scalar["references"] = "resolved";
    let done = 0;
    for (let start = text.indexOf("${"); start >= 0; start = text.indexOf("${", done)) {
      const escaped = text[start - 1] === "\\";
      const end = closingBrace(text, start);
      const inner = end < 0 ? "" : text.slice(start + 2, end);
      const name = escaped ? "" : this.nameIn(origin, inner);
      const target = REFERENCE.test(name) ? this.targetOf(origin, name) : undefined;
      if (target && start === 0 && end === text.length - 1) return target;
      const unescapes = escaped && (this.isReclass || (REFERENCE.test(inner) && inner.includes(":")));
      pieces.push(text.slice(done, unescapes ? start - 1 : start));
      pieces.push(target ? this.pieceOf(origin, name, target) : "${");
      if (!target && !escaped) references = "left";
      done = target ? end + 1 : start + 2;
    }
    pieces.push(text.slice(done));
    const { file, line } = origin;
    if (!pieces.every(isText)) return { file, line, kind: "output", value: pulumi.concat(...pieces) };
    return { ...origin, value: pieces.join(""), text: pieces.join(""), references };
  }

  /** A reference's name can hold references itself. */
  private nameIn(origin: Scalar, inner: string): string {
    const name = this.expand(origin, inner);
    return name.kind === "scalar" ? name.text.trim() : "";
  }

  private targetOf(origin: Scalar, name: string): Tree | undefined {
    const path = name.split(":");
    const target = this.find(this.parameters, path) ?? this.find(this.root, path);
    // With no colon it is as likely a shell variable, so only `Setting.text` refuses it.
    if (target || path.length === 1) return target;
    throw new SaltFileError(
      origin,
      `\${${name}} refers to nothing in this file. Give it in the option parameters, as ` +
        `{ "${name}": VALUE }, or ${HOW_TO_RENDER}. If it is no reference, write \\\${${name}}.`,
    );
  }

  /** A key can hold colons itself, which lets `parameters` be flat. */
  private find(from: Tree, path: string[]): Tree | undefined {
    const tree = this.resolve(from);
    this.visited.add(from);
    if (path.length === 0) return tree;
    for (let length = path.length; length > 0; length--) {
      const key = path.slice(0, length).join(":");
      let child: Tree | undefined;
      if (tree.kind === "map") child = tree.entries.get(key);
      if (tree.kind === "list") child = tree.items[Number(key)];
      const found = child && this.find(child, path.slice(length));
      if (found) return found;
    }
    return undefined;
  }

  private pieceOf(origin: Scalar, name: string, target: Tree): Piece {
    if (target.kind === "output") return target.value;
    if (target.kind !== "scalar" || target.value === null) {
      const found = target.kind === "scalar" ? "empty" : `a ${target.kind}`;
      throw new SaltFileError(origin, `\${${name}} is ${found}, so it cannot be part of a longer text.`);
    }
    if (typeof target.value !== "boolean") return target.text;
    return target.value ? "True" : "False";
  }
}
