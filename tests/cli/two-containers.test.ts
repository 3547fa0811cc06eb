import assert from "node:assert/strict";
import { held, IMAGE, portsOf } from "../lab/zun/containers";
import { CliStack } from "../support/cli";
import { must, show } from "../support/openstack";
import { uniqueName } from "../support/scratch";
import { assertNoTrace } from "../support/wire";

describe("the two-containers example", () => {
  it("joins two containers to a Heat stack's group, keeps the blog's address, and leaves nothing behind", async () => {
    const stack = await CliStack.example("two-containers");
    const password = uniqueName("hush-hush");
    const made: [service: string, path: string][] = [];
    await stack.pulumi("config", "set", "--secret", "databasePassword", password);
    const images = ["databaseImage", "blogImage"].map((key) => `--plaintext=${key}=${IMAGE}`);
    await stack.pulumi("config", "set-all", ...images);
    try {
      await stack.pulumi("up", "--yes");
      const resources = await stack.resources();
      const [database, blog] = await Promise.all([held(resources.database.id), held(resources.blog.id)]);
      const [[databasePort], [blogPort]] = await Promise.all([portsOf(database.uuid), portsOf(blog.uuid)]);
      assert.deepEqual([database.status, blog.status], ["Running", "Running"]);
      assert.equal(blog.environment.WORDPRESS_DB_PASSWORD, password);
      assert.ok(databasePort.fixed_ips.some((ip) => ip.ip_address === blog.environment.WORDPRESS_DB_HOST));

      const { group } = resources.firewall.outputs.outputs;
      assert.deepEqual([databasePort.security_groups, blogPort.security_groups], [[group], [group]]);
      const [floating] = (await must("network", "GET", `/floatingips?port_id=${blogPort.id}`)).floatingips;
      assert.equal((await stack.outputs()).url, `http://${floating.floating_ip_address}`);
      await stack.preview("--refresh", "--expect-no-changes");

      await stack.pulumi("config", "set", "blogImage", IMAGE.split("/")[1]);
      assert.match(await stack.up(), /1 replaced/);
      const [newPort] = await portsOf((await stack.resources()).blog.id);
      assert.equal((await show("network", `/floatingips/${floating.id}`)).floatingip.port_id, newPort.id);

      made.push(["network", `/floatingips/${floating.id}`], ["network", `/security-groups/${group}`]);
      for (const { id } of [databasePort, blogPort, newPort]) made.push(["network", `/ports/${id}`]);
      for (const { uuid } of [database, blog]) made.push(["container", `/containers/${uuid}`]);
    } finally {
      await stack.destroy();
    }
    for (const [service, path] of made) assert.equal(await show(service, path), undefined, path);
    assertNoTrace(password, stack.transcript);
  });
});
