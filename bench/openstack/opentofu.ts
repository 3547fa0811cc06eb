/** OpenTofu with terraform-provider-openstack, as lab/peers/opentofu.py installs them. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { labSetting, newFolder, run } from "../lab";
import { type Item, type Kind, SERVER, TEMPLATE } from "./items";

const TYPES: Partial<Record<Kind, string>> = {
  image: "openstack_images_image_v2",
  stack: "openstack_orchestration_stack_v1",
  server: "openstack_compute_instance_v2",
};

export function whyNoOpenTofu(items: Pick<Item, "kind">[]): string | undefined {
  if (!process.env.LAB_OPENTOFU) return "not installed";
  return items.some(({ kind }) => !TYPES[kind]) ? "has no such resource" : undefined;
}

function argumentsOf({ kind, name, source }: Item, link: { after: string }): object {
  if (kind === "image") {
    const formats = { disk_format: "raw", container_format: "bare" };
    return { name, image_source_url: source.url, web_download: true, ...formats, properties: link };
  }
  if (kind === "stack")
    return { name, template_opts: { Bin: TEMPLATE }, environment_opts: { Bin: "\n" }, parameters: link };
  const { image, flavor, network } = SERVER;
  return { name, image_name: image, flavor_name: flavor, network: [{ name: network }], metadata: link };
}

function configurationOf(items: Item[]): object {
  const resource = items.map((item) => {
    const before = items.find(({ name }) => name === item.after);
    const after = before ? `\${${TYPES[before.kind]}.${before.name}.id}` : "nothing";
    return { [TYPES[item.kind] ?? item.kind]: { [item.name]: argumentsOf(item, { after }) } };
  });
  const openstack = { source: "terraform-provider-openstack/openstack" };
  return { terraform: { required_providers: { openstack } }, resource };
}

/** `ownSeconds` runs from the start of the first resource to the end of the last, by OpenTofu's own log. */
export async function makeByOpenTofu(items: Item[]): Promise<{ seconds: number; ownSeconds: number }> {
  const [home, cwd] = [labSetting("LAB_OPENTOFU"), newFolder()];
  writeFileSync(join(cwd, "main.tf.json"), JSON.stringify(configurationOf(items)));
  const env = { TF_CLI_CONFIG_FILE: join(home, "tofurc") };
  const started = performance.now();
  const log = await run(join(home, "tofu"), ["apply", "-auto-approve", "-json"], { cwd, env });
  const seconds = (performance.now() - started) / 1000;
  const times = log
    .split("\n")
    .filter((line) => /"type":"apply_(start|complete)"/.test(line))
    .map((line) => Date.parse((JSON.parse(line) as { "@timestamp": string })["@timestamp"]) / 1000);
  return { seconds, ownSeconds: Math.max(...times) - Math.min(...times) };
}
