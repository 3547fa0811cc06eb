/** libvirt's XML as a plain tree, which can be built, searched, edited and compared. */
import { LRUCache } from "lru-cache";
import type { XMLBuilder } from "xmlbuilder2/lib/interfaces";
import { xmlbuilder } from "../libraries";

type Node = XMLBuilder["node"];
type Document = NonNullable<Node["ownerDocument"]>;
type Element = ReturnType<Document["createElement"]>;

export interface XmlElement {
  /** With its prefix, if it has one. Namespace declarations are ordinary attributes. */
  name: string;
  attributes: Record<string, string>;
  children: XmlNode[];
}

export type XmlNode = XmlElement | string;

/** `undefined` and `false` are left out, so that optional parts can be written in place. */
export type XmlContent = XmlNode | number | undefined | false | XmlContent[];

export function element(
  name: string,
  attributes: Record<string, string | number | undefined> = {},
  ...content: XmlContent[]
): XmlElement {
  const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
  return {
    name,
    attributes: Object.fromEntries(given.map(([key, value]) => [key, String(value)])),
    children: nodesOf(content),
  };
}

function nodesOf(content: XmlContent): XmlNode[] {
  if (Array.isArray(content)) return content.flatMap(nodesOf);
  if (content === undefined || content === false) return [];
  return [typeof content === "number" ? String(content) : content];
}

export function elementsIn(parent: XmlElement | undefined): XmlElement[] {
  return parent?.children.filter((child) => typeof child !== "string") ?? [];
}

/** The elements at a path of names below `parent`, such as `devices/disk`. */
export function findAll(parent: XmlElement | undefined, path: string): XmlElement[] {
  return path
    .split("/")
    .reduce(
      (found, name) => found.flatMap(elementsIn).filter((child) => child.name === name),
      parent ? [parent] : [],
    );
}

export const find = (parent: XmlElement | undefined, path: string): XmlElement | undefined =>
  findAll(parent, path)[0];

export function textOf(target: XmlElement | undefined): string {
  return target?.children.filter((child) => typeof child === "string").join("") ?? "";
}

export function textAt(parent: XmlElement | undefined, path: string): string | undefined {
  const target = find(parent, path);
  return target && textOf(target);
}

export function attributeAt(parent: XmlElement | undefined, path: string, name: string): string | undefined {
  return find(parent, path)?.attributes[name];
}

/** The elements with this name at any depth. */
export function descendants(parent: XmlElement | undefined, name: string): XmlElement[] {
  return elementsIn(parent).flatMap((child) => [
    ...(child.name === name ? [child] : []),
    ...descendants(child, name),
  ]);
}

/** The element at a path of names, made if it is missing. */
export function ensure(parent: XmlElement, path: string): XmlElement {
  return path.split("/").reduce((above, name) => find(above, name) ?? add(above, element(name)), parent);
}

export function add(parent: XmlElement, child: XmlElement): XmlElement {
  parent.children.push(child);
  return child;
}

export function drop(parent: XmlElement | undefined, unwanted: (child: XmlElement) => boolean): void {
  if (parent)
    parent.children = parent.children.filter((child) => typeof child === "string" || !unwanted(child));
}

export function dropNamed(parent: XmlElement | undefined, ...names: string[]): void {
  drop(parent, (child) => names.includes(child.name));
}

/** Puts `child` in the place of the children that have its name. */
export function put(parent: XmlElement, child: XmlElement): void {
  dropNamed(parent, child.name);
  add(parent, child);
}

/** `undefined` removes an attribute. */
export function setAttributes(target: XmlElement, values: Record<string, string | number | undefined>): void {
  target.attributes = element(target.name, { ...target.attributes, ...values }).attributes;
}

/** Spares parsing, which is the cost on a host with hundreds of objects. These characters are never escaped. */
export function mayMention(xml: string, texts: string[]): boolean {
  return xml !== "" && texts.some((text) => text.split(/[^\w.:/-]+/).every((part) => xml.includes(part)));
}

/** XML has no way to write the other control characters, or half a surrogate pair. */
export function isXmlText(text: string): boolean {
  return /^[\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]*$/u.test(text);
}

/** xmlbuilder2 leaves alone whatever looks like an entity, which would turn the text `&lt;` into `<`. */
function literal(text: string): string {
  if (!isXmlText(text)) throw new Error("A value holds a control character, which XML cannot carry.");
  return text.replaceAll("&", "&amp;");
}

/** Names go in whole, with no namespace: given one, xmlbuilder2 rewrites the prefixes of other people's metadata. */
function append(parent: Node, node: XmlNode): void {
  const document = parent.ownerDocument as Document;
  if (typeof node === "string") {
    if (node !== "") parent.appendChild(document.createTextNode(literal(node)));
    return;
  }
  const child = document.createElement(node.name);
  for (const [name, value] of Object.entries(node.attributes)) child.setAttribute(name, literal(value));
  for (const content of node.children) append(child, content);
  parent.appendChild(child);
}

/** Several elements are written one after the other. The aliases of devices on users' VMs are digests of this text. */
export function renderXml(...elements: XmlElement[]): string {
  const fragment = xmlbuilder().fragment();
  for (const one of elements) append(fragment.node, one);
  return fragment.end();
}

function childrenOf(parent: Node): XmlNode[] {
  return [...parent.childNodes].flatMap((node): XmlNode[] => {
    const { nodeName, nodeValue } = node;
    if (nodeName === "#text" || nodeName === "#cdata-section") return nodeValue?.trim() ? [nodeValue] : [];
    if (!("attributes" in node)) return [];
    const attributes = [...(node as Element).attributes].map(({ name, value }) => [name, value] as const);
    return [{ name: nodeName, attributes: Object.fromEntries(attributes), children: childrenOf(node) }];
  });
}

const MARKUP = /<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|(<(?:"[^"]*"|'[^']*'|[^'">])*>)/gs;

/** As XML asks of a reader, and xmlbuilder2 omits: a line ends in `\n`, which in an attribute is a space. */
function normalizeWhiteSpace(text: string): string {
  return text
    .replaceAll(/\r\n?/g, "\n")
    .replaceAll(MARKUP, (markup, tag?: string) => tag?.replaceAll(/[\t\n]/g, " ") ?? markup);
}

export const withoutDeclaration = (text: string): string => text.replace(/^\s*<\?xml.*?\?>/s, "");

/**
 * The elements of a text that need not have one root, without comments or text that is only white space.
 * xmlbuilder2 forgives most mistakes, so a user's text must be checked first.
 */
export function parseElements(text: string): XmlElement[] {
  const xml = normalizeWhiteSpace(withoutDeclaration(text)).trim();
  // xmlbuilder2 would read anything else as JSON or YAML.
  if (!xml.startsWith("<")) return [];
  const nodes = childrenOf(xmlbuilder().fragment(xml).node);
  return nodes.filter((node) => typeof node !== "string");
}

/** An operation reads the same document several times, and a copy costs far less than xmlbuilder2's parsing. */
const parsed = new LRUCache<string, XmlElement[]>({ max: 200, memoMethod: parseElements });

/** Reads a document that libvirt wrote. xmlbuilder2 alone would take half of one for the whole. */
export function parseXml(text: string): XmlElement {
  const [root] = structuredClone(parsed.memo(text));
  const ending = root?.children.length === 0 ? ["/>", `/${root.name}>`] : [`/${root?.name}>`];
  if (root && ending.some((end) => text.trimEnd().endsWith(end))) return root;
  throw new Error("libvirt's XML is cut short: it has an unclosed tag.");
}
