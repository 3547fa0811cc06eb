/** Asks the lab's Heat directly, and holds the templates that the tests share. */
import assert from "node:assert/strict";
import { HeatRemoteStack } from "../../../sdk/heat/remote-stack";
import { ask, must, type Options } from "../../support/openstack";
import { uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { until } from "../../support/wait";

export const REGIONS = ["RegionOne", "RegionTwo"];
const VERSION = { heat_template_version: "2021-04-16" };

export const hot = (sections: object) => ({ ...VERSION, ...sections });

/** No resources, which Heat is quickest with. The output `word` is the parameter. */
export const ECHO = hot({
  parameters: { word: { type: "string", default: "default" } },
  outputs: { word: { value: { get_param: "word" } } },
});

export const testResource = (properties = {}) => ({ type: "OS::Heat::TestResource", properties });

/** An environment with which an update stops at the resource `it`, until `LabStack.unpause`. */
export const PAUSED = { resource_registry: { resources: { it: { hooks: "pre-update" } } } };

export async function listStacks(query = "", options?: Options) {
  return (await must("orchestration", "GET", `/stacks?${query}`, undefined, options)).stacks;
}

/** One stack, by its id. */
export class LabStack {
  constructor(
    readonly id: string,
    readonly options: Options = {},
  ) {}

  /** A stack that Pulumi did not make. */
  static async make(body: object) {
    const made = await must("orchestration", "POST", "/stacks", { stack_name: uniqueName("made"), ...body });
    const stack = new LabStack(made.stack.id);
    assert.equal(await stack.waitUntilIdle(), "CREATE_COMPLETE");
    return stack;
  }

  async summary() {
    return (await listStacks(`id=${this.id}`, this.options))[0];
  }

  async call(method: string, path = "", body?: unknown) {
    const route = `/stacks/${(await this.summary()).stack_name}/${this.id}${path}`;
    return must("orchestration", method, route, body, this.options);
  }

  show = async () => (await this.call("GET")).stack;
  status = async () => (await this.summary())?.stack_status;
  resources = async () => (await this.call("GET", "/resources?nested_depth=5")).resources;
  snapshots = async () => (await this.call("GET", "/snapshots")).snapshots;

  async output(key: string) {
    return (await this.call("GET", `/outputs/${key}`)).output.output_value;
  }

  /** The actions that have started on the stack itself, in order. */
  async actions() {
    const { events } = await this.call("GET", "/events?sort_dir=asc");
    return events
      .filter((event) => event.physical_resource_id === this.id)
      .flatMap((event) => /^(\w+)_IN_PROGRESS$/.exec(event.resource_status)?.[1] ?? []);
  }

  /** The status once no action is running. */
  waitUntilIdle(): Promise<string> {
    return until("the stack is idle", async () => {
      const status = await this.status();
      return !status.endsWith("IN_PROGRESS") && status;
    });
  }

  /** Changes the stack behind Pulumi's back, keeping what `body` leaves out. */
  async patch(body: object) {
    await this.call("PATCH", "", body);
    assert.equal(await this.waitUntilIdle(), "UPDATE_COMPLETE");
  }

  /** Lets the update that `PAUSED` stops go on. Heat refuses the signal until the update has got that far. */
  async unpause() {
    const route = `/stacks/${(await this.summary()).stack_name}/${this.id}/resources/it/signal`;
    await until("the update has paused", async () => {
      const { status } = await ask(
        "orchestration",
        "POST",
        route,
        { unset_hook: "pre-update" },
        this.options,
      );
      return status === 200;
    });
  }

  async removeSnapshot(id: string) {
    const isThere = async () => (await this.snapshots()).some((snapshot) => snapshot.id === id);
    if (await isThere()) await this.call("DELETE", `/snapshots/${id}`);
    await until("the snapshot has gone", async () => !(await isThere()));
  }

  async remove() {
    const summary = await this.summary();
    if (!summary) return;
    await ask("orchestration", "DELETE", `/stacks/${summary.stack_name}/${this.id}`, undefined, this.options);
    await until("the stack has gone", async () => !(await this.summary()));
  }
}

/** Makes subjects that are destroyed, last first, when the enclosing suite ends. */
export function subjects() {
  const made: Subject[] = [];
  after(async () => {
    for (const subject of made.filter(({ Class }) => Class !== HeatRemoteStack)) await subject.destroy();
    await Promise.all(made.map((subject) => subject.destroy()));
  });
  return (Class: unknown = HeatRemoteStack) => made[made.push(new Subject(Class, uniqueName("h"))) - 1];
}
