/** VMs for tests, and virsh's account of them. */
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Vm } from "../../provider/libvirt/domain/api";
import { attributeAt, findAll, parseXml, renderXml, textAt } from "../../provider/libvirt/xml";
import { LibvirtDomain } from "../../sdk";
import { run } from "./child-process";
import { uniqueName } from "./scratch";
import { Subject } from "./subject";
import { virsh, xmlFile } from "./virsh";

/** A VM that costs next to nothing: it never starts. */
export const STOPPED = {
  type: "qemu",
  memoryMiB: 64,
  running: false,
  autostart: false,
  seed: false,
  shutdownTimeoutSeconds: 0,
};

/** A VM that runs with no guest in it, so nothing hears a request to shut down. */
export const IDLE = { ...STOPPED, running: true };

/** Makes VMs that are destroyed after the enclosing suite. */
export function useDomains() {
  const subjects: Subject[] = [];
  after(async () => {
    for (const subject of subjects.toReversed()) await subject.destroy();
  });
  return (name = uniqueName("vm")) => subjects[subjects.push(new Subject(LibvirtDomain, name)) - 1];
}

export const definedXml = async (id: string) =>
  parseXml(await virsh("dumpxml", "--inactive", "--security-info", id));
export const liveXml = async (id: string) => parseXml(await virsh("dumpxml", "--security-info", id));

/** libvirt's number for one run of a VM, which a restart changes. */
export const runOf = (id: string) => virsh("domid", id);

export function disksIn(domain) {
  return findAll(domain, "devices/disk").map((disk) => ({
    path: attributeAt(disk, "source", "file")!,
    device: disk.attributes.device,
    format: attributeAt(disk, "driver", "type"),
    ...(findAll(disk, "target")[0].attributes as { dev: string; bus: string }),
  }));
}

export function nicsIn(domain) {
  return findAll(domain, "devices/interface").map((nic) => ({
    mac: attributeAt(nic, "mac", "address"),
    source: attributeAt(nic, "source", "network") ?? attributeAt(nic, "source", "bridge"),
    model: attributeAt(nic, "model", "type"),
  }));
}

export const memoryMiBIn = (domain) => Number(textAt(domain, "currentMemory")) / 1024;

export async function poolFolder(pool = "default") {
  return textAt(parseXml(await virsh("pool-dumpxml", pool)), "target/path")!;
}

export const bridgeOfDefault = async () => /Bridge: +(\S+)/.exec(await virsh("net-info", "default"))![1];

export const randomMac = () => `52:54:00${randomBytes(3).toString("hex").replace(/../g, ":$&")}`;

/** The files in the default pool that carry a VM's UUID. */
export async function volumesOf(id: string) {
  const folder = await poolFolder();
  return readdirSync(folder).flatMap((name) => (name.includes(id) ? [join(folder, name)] : []));
}

export async function domainsNamed(prefix: string) {
  const lines = (await virsh("list", "--all", "--uuid", "--name")).split("\n");
  return lines.flatMap((line) => (line.slice(37).startsWith(prefix) ? [line.slice(0, 36)] : []));
}

export async function undefine(id: string) {
  if ((await virsh("domstate", id)) !== "shut off") await virsh("destroy", id);
  await virsh("undefine", "--nvram", id);
}

export async function assertSettled(subject: Subject, args, options = {}) {
  assert.equal(await subject.refresh(), "same");
  assert.equal((await subject.preview(args, options)).step, "same");
}

/** Holds every definition that the enclosing suite sends to libvirt to the schema of virt-xml-validate. */
export function validateEveryDefinition() {
  const sent = new Set<string>();
  const { define } = Vm.prototype;
  before(() => {
    Vm.prototype.define = function (domain, strictly) {
      // The strict ones are checked by libvirt itself, and some tests mean them to fail.
      if (!strictly) sent.add(renderXml(domain));
      return define.call(this, domain, strictly);
    };
  });
  after(async () => {
    Vm.prototype.define = define;
    // virt-xml-validate runs this for one file, and spends most of its time on loading the schema.
    const files = [...sent].map(xmlFile);
    if (sent.size > 0)
      await run("xmllint", "--noout", "--relaxng", "/usr/share/libvirt/schemas/domain.rng", ...files);
  });
}
