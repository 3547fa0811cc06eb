/** libvirt's migration protocol, driven from here as virsh drives it. QEMU sends memory and disks host to host. */
import { isIPv6 } from "node:net";
import { meter } from "../../../images/size";
import { isLibvirtError, LibvirtError } from "../../rpc";
import { renderXml, type XmlElement } from "../../xml";
import type { Vm } from "../api";
import { migrationCalls as calls, typedParameters } from "./api";

const FLAGS = {
  live: 1,
  paused: 1 << 5,
  copyTopLayer: 1 << 7,
  changeProtection: 1 << 8,
  unsafe: 1 << 9,
  abortOnError: 1 << 12,
  autoConverge: 1 << 13,
};
const POLL_MS = 500;
const NO_COOKIE = Buffer.alloc(0);

export interface LiveMigration {
  /** The running VM as the target is to have it. */
  domain: XmlElement;
  /** The targets of the disks to copy. The rest are known to be on both hosts. */
  disks: string[];
  address?: string;
  /** Runs while the guest is paused on both hosts. */
  handOver: () => Promise<void>;
}

async function showingProgress<T>(vm: Vm, work: Promise<T>): Promise<T> {
  let isOver = false;
  const show = async () => {
    const { sent, total } = await vm.call(calls.job, {});
    if (total > 0 && !isOver) meter(vm.operation, "migrated", total)(Math.min(sent, total));
  };
  const timer = setInterval(() => void show().catch(() => undefined), POLL_MS);
  try {
    return await work;
  } finally {
    isOver = true;
    clearInterval(timer);
  }
}

function withAdvice(error: unknown, uri: string | undefined): never {
  if (!(error instanceof LibvirtError && /connect|resolv/i.test(error.reason))) throw error;
  throw new Error(
    `${error.message}\nThe old host must reach the new one at ${uri}, and on the ports 49152 to 49215. Open them, ` +
      "or give an address that works in migrationAddress.",
  );
}

/** Each VM must have a connection of its own: when that ends, libvirt discards a guest that has not arrived whole. */
export async function migrateLive(from: Vm, to: Vm, { domain, disks, address, handOver }: LiveMigration) {
  // libvirt would refuse storage that it does not know for shared, which has been proved here.
  const common = FLAGS.live | FLAGS.paused | FLAGS.unsafe | (disks.length > 0 ? FLAGS.copyTopLayer : 0);
  const flags = common | FLAGS.changeProtection | FLAGS.abortOnError | FLAGS.autoConverge;
  const values = {
    destination_name: from.ref.name,
    destination_xml: renderXml(domain),
    migrate_disks: disks,
    migrate_uri: address && `tcp://${isIPv6(address) ? `[${address}]` : address}`,
  };
  const parameters = () => typedParameters(values);
  const confirm = (vm: Vm, cookie: Buffer, cancelled: boolean) =>
    vm.call(calls.confirm, { parameters: parameters(), cookie, flags, cancelled });
  const finish = (cookie: Buffer, cancelled: boolean) =>
    to.host.call(calls.finish, { parameters: parameters(), cookie, flags: common, cancelled });

  /** Ends the source's job, and resumes its guest. It must not be called while `perform` may still be running. */
  async function cancel(error: unknown): Promise<never> {
    await confirm(from.forCleanup(), NO_COOKIE, true).catch(() => undefined);
    throw error;
  }
  async function explain(error: unknown): Promise<never> {
    // If QEMU died on the target, only that host knows why.
    const there =
      error instanceof LibvirtError && (await finish(NO_COOKIE, true).catch((why: unknown) => why));
    const saysMore =
      isLibvirtError(error, "operationFailed") && isLibvirtError(there, "internal", "operationFailed");
    return withAdvice(saysMore ? there : error, values.migrate_uri);
  }

  from.operation.progress("migrating");
  const begun = await from.call(calls.begin, { parameters: parameters(), flags });
  values.destination_xml = begun.xml;
  const { cookie, uri } = await to.host
    .call(calls.prepare, { parameters: parameters(), cookie: begun.cookie, flags: common })
    .catch(cancel);
  values.migrate_uri = uri ?? values.migrate_uri;
  const performing = from.call(calls.perform, {
    daemonUri: undefined,
    parameters: parameters(),
    cookie,
    flags,
  });
  const performed = await showingProgress(from, performing).catch(explain);
  const finished = await finish(performed.cookie, false).catch(cancel);
  await handOver();
  await confirm(from, finished.cookie, false);
}
