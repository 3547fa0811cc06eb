/** libvirt's XML as a plain tree, which can be built, searched, edited and compared. */
import type { XMLBuilder } from "xmlbuilder2/lib/interfaces";
import { xmlbuilder } from "../libraries";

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

function append(parent: XMLBuilder, node: XmlNode): void {
  if (typeof node === "string") return void parent.txt(literal(node));
  const attributes = Object.entries(node.attributes).map(([name, value]) => [name, literal(value)] as const);
  const built = parent.ele(node.name, Object.fromEntries(attributes));
  for (const child of node.children) append(built, child);
}

export function renderXml(root: XmlElement): string {
  const document = xmlbuilder().create();
  append(document, root);
  return document.end({ headless: true });
}

/** The part of the DOM that is read here. */
interface DomNode {
  nodeType: number;
  nodeName: string;
  nodeValue: string | null;
  childNodes: Iterable<DomNode>;
  attributes: Iterable<{ name: string; value: string }>;
}

const [ELEMENT, TEXT, CDATA] = [1, 3, 4];

function fromDom(node: DomNode): XmlElement {
  const children = [...node.childNodes].flatMap((child): XmlNode[] => {
    if (child.nodeType === ELEMENT) return [fromDom(child)];
    return child.nodeType === TEXT || child.nodeType === CDATA ? [child.nodeValue ?? ""] : [];
  });
  const attributes = Object.fromEntries([...node.attributes].map(({ name, value }) => [name, value]));
  return { name: node.nodeName, attributes, children };
}

/** Drops comments and text that is only white space. It is lenient: an element left open is closed. */
export function parseXml(text: string): XmlElement {
  // xmlbuilder2 would read anything else as JSON or YAML.
  if (!/^\s*</.test(text)) throw new Error("The text is not XML, since it does not start with `<`.");
  return fromDom(xmlbuilder().create(text.trimStart()).root().node as unknown as DomNode);
}
