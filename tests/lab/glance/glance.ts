/** What the Glance tests share: files that Glance can fetch, and Glance's own account of an image. */
import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GlanceImportedImage } from "../../../sdk";
import { must, type Options, show } from "../../support/openstack";
import { labSetting, scratchFolder, uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";

export const ADMIN = { cloud: "lab-admin" };
export const OTHER = { cloud: "lab-other" };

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

/** In any project, hidden or not. */
export async function everyIdNamed(prefix: string): Promise<string[]> {
  const list = (hidden: boolean) =>
    must("image", "GET", `/images?limit=1000&visibility=all&os_hidden=${hidden}`, undefined, ADMIN);
  const images = (await Promise.all([false, true].map(list))).flatMap((listing) => listing.images);
  return images
    .filter(({ name }) => name?.startsWith(prefix))
    .map(({ id }) => id)
    .sort();
}

/** Each member's status, by its project. */
export async function membersOf(id: string, options?: Options) {
  const { members } = await must("image", "GET", `/images/${id}/members`, undefined, options);
  return Object.fromEntries(members.map(({ member_id, status }) => [member_id, status]));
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
