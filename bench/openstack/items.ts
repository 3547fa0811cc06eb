/** The objects that every contender is asked to make. */
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Declaration, idOf } from "../engine/declaration";
import { labSetting, removedAtExit, uniqueName } from "../lab";

export const KINDS = ["image", "stack", "server", "container"] as const;

export type Kind = (typeof KINDS)[number];

export interface Source {
  path: string;
  url: string;
}

export interface Item {
  kind: Kind;
  name: string;
  /** An image's data. */
  source: Source;
  /** The item whose id this one holds, and so must wait for. */
  after?: string;
}

export const SERVER = { image: "base", flavor: "tiny", network: "private" };
export const CONTAINER = {
  image: labSetting("LAB_CONTAINER_IMAGE"),
  cpu: 0.1,
  memoryMiB: 16,
  network: "private",
};

export const TEMPLATE = JSON.stringify({
  heat_template_version: "2021-04-16",
  parameters: { after: { type: "string" } },
  resources: {
    words: {
      type: "OS::Heat::ResourceGroup",
      properties: { count: 3, resource_def: { type: "OS::Heat::RandomString" } },
    },
  },
  outputs: { words: { value: { list_join: [",", { get_attr: ["words", "value"] }] } } },
});

/** A raw disk on the lab's web server. */
export function publishImage(sizeMiB: number): Source {
  const name = `${uniqueName()}.img`;
  const path = removedAtExit(join(labSetting("LAB_FILES_DIR"), name));
  // Zeros first, lest chance make the start look like another format.
  writeFileSync(path, randomBytes(sizeMiB * 2 ** 20).fill(0, 0, 4096));
  return { path, url: `${labSetting("LAB_FILES_URL")}/${name}` };
}

export function declarationOf({ kind, name, source, after }: Item): Declaration {
  const link = { after: after === undefined ? "nothing" : idOf(after) };
  const attached = ({ network, ...rest }: { network: string }) => ({ ...rest, networks: [{ network }] });
  const { className, ...args } = {
    image: { className: "GlanceImportedImage", location: source.url, diskFormat: "raw", properties: link },
    stack: { className: "HeatRemoteStack", template: TEMPLATE, parameters: link },
    server: { className: "NovaServer", ...attached(SERVER), metadata: link },
    container: { className: "ZunContainer", ...attached(CONTAINER), labels: link },
  }[kind];
  return { className, name, args: { name, ...args } };
}
