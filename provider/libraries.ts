/** The libraries that are slow to load. Previewing an unchanged resource needs none, so each waits for its first use. */
/* eslint-disable @typescript-eslint/no-require-imports */
import type { AxiosStatic } from "axios";
import type * as OpenPgp from "openpgp" with { "resolution-mode": "import" };
import type * as XmlBuilder from "xmlbuilder2";
import type * as Yaml from "yaml";

export const axios = () => require("axios") as AxiosStatic;
export const openpgp = () => require("openpgp") as typeof OpenPgp;
export const xmlbuilder = () => require("xmlbuilder2") as typeof XmlBuilder;
export const yaml = () => require("yaml") as typeof Yaml;
export const whatwgEncoding = () =>
  require("whatwg-encoding") as { decode(bytes: Uint8Array, encodingWithoutBom: string): string };
