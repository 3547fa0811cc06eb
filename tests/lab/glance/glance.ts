/** What the Glance tests share: files that Glance can fetch, and Glance's own account of an image. */
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { GlanceImportedImage } from "../../../sdk";
import { must, type Options, show } from "../../support/openstack";
import { labSetting, scratchFolder, uniqueName, withEnv } from "../../support/scratch";
import { Subject } from "../../support/subject";

export const ADMIN = { cloud: "lab-admin" };

export const imageOf = (id: string, options?: Options) => show("image", `/images/${id}`, options);

export async function assertHolds(id: string, bytes: Buffer, options?: Options) {
  const held = await must("image", "GET", `/images/${id}/file`, undefined, options);
  assert.ok(bytes.equals(held), `Glance holds ${held.length} other bytes`);
}

export function patch(id: string, edits: object[], options?: Options) {
  const headers = { "content-type": "application/openstack-images-v2.1-json-patch" };
  return must("image", "PATCH", `/images/${id}`, edits, { ...options, headers });
}

export async function idsNamed(prefix: string, options?: Options): Promise<string[]> {
  const { images } = await must("image", "GET", "/images?limit=1000", undefined, options);
  return images.filter(({ name }) => name?.startsWith(prefix)).map(({ id }) => id);
}

/** Files on the lab's web server, an image cache, and subjects, all cleared after the enclosing suite. */
export function useGlance() {
  const folder = uniqueName("glance");
  const subjects: Subject[] = [];
  const pathOf = (name: string) => join(labSetting("LAB_FILES_DIR"), folder, name);
  const urlOf = (name: string) => `${labSetting("LAB_FILES_URL")}/${folder}/${name}`;
  before(() => {
    process.env.PULUMI_PRIVATE_CLOUD_CACHE_DIR = scratchFolder();
    mkdirSync(pathOf(""));
  });
  after(async () => {
    for (const subject of subjects) await subject.destroy();
    rmSync(pathOf(""), { recursive: true });
  });
  return {
    pathOf,
    urlOf,
    publish(bytes: Buffer | string, name = uniqueName("disk")) {
      writeFileSync(pathOf(name), bytes);
      return urlOf(name);
    },
    newSubject: (name?: string) => subjects[subjects.push(new Subject(GlanceImportedImage, name)) - 1],
  };
}

type Answer = [status: number, body: unknown] | "drop";

/** Runs `work` behind a proxy for what the lab's Glance will not do on request. `forward` asks the real one. */
export async function behindProxy<T>(
  rule: (
    call: string,
    forward: () => Promise<[number, never]>,
  ) => Promise<Answer | undefined> | Answer | undefined,
  work: () => Promise<T>,
) {
  const server = createServer(async (incoming, outgoing) => {
    const url = new URL(incoming.url!);
    if (url.hostname !== "127.0.0.1") return outgoing.writeHead(403).end();
    const sent = await buffer(incoming);
    const pass = async () => {
      const onward = request(url, { method: incoming.method, headers: incoming.headers, agent: false });
      const [reply] = await once(onward.end(sent), "response");
      return { reply, bytes: await buffer(reply) };
    };
    const forward = async (): Promise<[number, never]> => {
      const { reply, bytes } = await pass();
      return [reply.statusCode, JSON.parse(bytes.toString() || "null") as never];
    };
    const answer = await rule(`${incoming.method} ${url.pathname.replace(/[0-9a-f-]{36}/, "*")}`, forward);
    if (answer === "drop") return incoming.socket.destroy();
    if (answer)
      return outgoing
        .writeHead(answer[0], { "content-type": "application/json", "x-openstack-request-id": "req-proxy" })
        .end(JSON.stringify(answer[1]));
    const { reply, bytes } = await pass();
    return outgoing.writeHead(reply.statusCode, reply.headers).end(bytes);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    return await withEnv({ http_proxy: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }, work);
  } finally {
    server.close().closeAllConnections();
  }
}
