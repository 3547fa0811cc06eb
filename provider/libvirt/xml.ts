/** libvirt's XML as a plain tree, which can be built, searched, edited and compared. */
import { SaxesParser } from "saxes";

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

/** A reader would take a raw carriage return for a line's end, and any white space in an attribute for a space. */
const [SPECIAL_IN_TEXT, SPECIAL_IN_ATTRIBUTE] = [/[&<>\r]/g, /[&<>"\t\n\r]/g];
const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

function escaped(text: string, special: RegExp): string {
  if (!isXmlText(text)) throw new Error("A value holds a control character, which XML cannot carry.");
  return text.replace(special, (character) => ENTITIES[character] ?? `&#${character.charCodeAt(0)};`);
}

export function renderXml(node: XmlNode): string {
  if (typeof node === "string") return escaped(node, SPECIAL_IN_TEXT);
  const attributes = Object.entries(node.attributes).map(
    ([name, value]) => ` ${name}="${escaped(value, SPECIAL_IN_ATTRIBUTE)}"`,
  );
  const start = node.name + attributes.join("");
  const content = node.children.map(renderXml).join("");
  return content === "" ? `<${start}/>` : `<${start}>${content}</${node.name}>`;
}

/** Drops comments and text that is only white space. Throws if the text is not well-formed. */
export function parseXml(text: string): XmlElement {
  const document = element("");
  const open = [document];
  const addText = (content: string) => content.trim() !== "" && open.at(-1)?.children.push(content);
  const parser = new SaxesParser();
  parser.on("opentag", ({ name, attributes }) => {
    const child = { name, attributes: { ...attributes }, children: [] };
    open.at(-1)?.children.push(child);
    open.push(child);
  });
  parser.on("closetag", () => open.pop());
  parser.on("text", addText);
  parser.on("cdata", addText);
  parser.write(text.trimStart()).close();
  return document.children[0] as XmlElement;
}
