/** What Nova, Neutron and Cinder hold, and the things that a test server needs. */
import { NovaServer } from "../../sdk";
import { ask, must, type Options, show } from "./openstack";
import { uniqueName } from "./scratch";
import { Subject } from "./subject";
import { until } from "./wait";

export const BASE = { image: "base", flavor: "tiny", networks: [{ network: "private" }] };

const COLLECTIONS = { "security-groups": "security_group", "rbac-policies": "rbac_policy" };

/** A view of the cloud through one project. It removes what it made when `clear` is called. */
export class Project {
  private readonly undo: (() => Promise<unknown>)[] = [];
  private readonly options: Options;

  constructor(cloud = "lab") {
    this.options = { cloud };
  }

  call = (type, method, path, body?, headers?) =>
    must(type, method, path, body, { ...this.options, headers });
  server = async (id) => (await show("compute", `/servers/${id}`, this.options))?.server;
  volume = async (id) => (await show("volume", `/volumes/${id}`, this.options))?.volume;
  port = async (id) => (await show("network", `/ports/${id}`, this.options))?.port;
  list = async (kind, query) =>
    (await this.call("network", "GET", `/${kind}?${new URLSearchParams(query)}`))[kind];
  portsOf = (id) => this.list("ports", { device_id: id });
  floatingIp = async (address) => (await this.list("floatingips", { floating_ip_address: address }))[0];
  act = (id, action) => this.call("compute", "POST", `/servers/${id}/action`, action);

  /** What the lab's hypervisor was handed. */
  handed = async (id) => JSON.parse((await this.act(id, { "os-getConsoleOutput": {} })).output);

  async idsNamed(prefix: string): Promise<string[]> {
    return (await this.call("compute", "GET", `/servers?name=^${prefix}`)).servers.map(({ id }) => id);
  }

  async parts(id: string): Promise<string[]> {
    const allocated = await this.list("floatingips", { description: `pulumi_server=${id}` });
    return [...(await this.portsOf(id)), ...allocated].map((part) => part.id);
  }

  async removeServer(id: string) {
    await this.call("compute", "DELETE", `/servers/${id}`);
    await until("the server has gone", async () => !(await this.server(id)));
  }

  later(undo: () => Promise<unknown>) {
    this.undo.unshift(undo);
  }

  deleteLater(type: string, path: string) {
    this.later(() => ask(type, "DELETE", path, undefined, this.options));
  }

  subject() {
    const subject = new Subject(NovaServer, uniqueName("nova"));
    this.later(() => subject.destroy());
    return subject;
  }

  /** Makes a Neutron object, such as one of "ports". */
  async make(kind: string, fields: object) {
    const key = COLLECTIONS[kind] ?? kind.slice(0, -1);
    const made = (await this.call("network", "POST", `/${kind}`, { [key]: fields }))[key];
    this.deleteLater("network", `/${kind}/${made.id}`);
    return made;
  }

  async makeVolume() {
    const body = { volume: { size: 1, name: uniqueName("data") } };
    const { volume } = await this.call("volume", "POST", "/volumes", body);
    this.deleteLater("volume", `/volumes/${volume.id}`);
    await until("the volume is ready", async () => (await this.volume(volume.id)).status === "available");
    return volume;
  }

  async makeImage(name: string, fields = {}) {
    const format = { disk_format: "raw", container_format: "bare" };
    const image = await this.call("image", "POST", "/images", { name, ...format, ...fields });
    this.deleteLater("image", `/images/${image.id}`);
    await this.call("image", "PUT", `/images/${image.id}/file`, Buffer.alloc(4096));
    return image;
  }

  async clear() {
    for (const undo of this.undo.splice(0)) await undo();
  }
}
