/** A VM's move between two hosts, which may meet a fault and must leave exactly one VM with its data. */
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { assertSettled } from "../domains";
import { type Side, TwoHosts } from "../migration";
import { labSetting } from "../scratch";
import { LibvirtTap } from "./libvirt-tap";
import { type Plan, Trial } from "./life";

/** The calls that change a host. A fault at any other leaves the hosts as the one before it did. */
export const STEPS = {
  resume: 28,
  autostart: 29,
  createVolume: 93,
  deleteVolume: 94,
  upload: 208,
  download: 209,
  undefine: 231,
  begin: 302,
  prepare: 303,
  perform: 305,
  finish: 306,
  confirm: 307,
  define: 350,
};

/** One proxy for both of the lab's hosts. A call is named like "the target's define (call 3)". */
export class MoveTap extends LibvirtTap {
  source!: { uri: string };
  target!: { uri: string };

  static override async start() {
    const tap = new MoveTap();
    tap.source = { uri: await tap.listen(labSetting("LIBVIRT_DEFAULT_URI"), "source") };
    tap.target = { uri: await tap.listen(labSetting("LAB_LIBVIRT_OTHER_URI"), "target") };
    return tap;
  }

  protected override faultAt(host: string, procedure: number, isData: boolean) {
    const step = Object.keys(STEPS).find((name) => STEPS[name] === procedure);
    return step && this.faultFor(`the ${host}'s ${step}${isData ? " data" : ""}`, isData);
  }
}

/** What the user does after the fault. */
export const SEQUELS = ["goes on", "goes back", "destroys", "goes on without the journal"] as const;

export interface Scenario {
  storage: TwoHosts["storage"];
  running: boolean;
  sequel: (typeof SEQUELS)[number];
}

export class MoveTrial extends Trial {
  constructor(
    private readonly proxy: MoveTap,
    plan: Plan,
    private readonly scenario: Scenario,
    private readonly hosts = new TwoHosts(scenario.storage),
  ) {
    super(hosts.subject(), proxy, plan);
  }

  override async run() {
    await this.hosts.open();
    await super.run().finally(() => this.hosts.close());
  }

  protected async operate() {
    const { subject: vm, hosts, proxy } = this;
    const { running, sequel } = this.scenario;
    const { a, b } = hosts;
    const on = (side: Side) =>
      hosts.on(side === a ? proxy.source : proxy.target, { running, autostart: true });
    const { id } = await hosts.newVm(on(a), vm);

    await this.spoiled("update", () => vm.up(on(b)));
    assert.notDeepEqual([await a.stateOf(id), await b.stateOf(id)], ["running", "running"]);
    hosts.ageLocks();
    if (sequel === "goes on without the journal") rmSync(vm.journalDir, { recursive: true });
    else assert.notEqual(await vm.refresh(), "gone");

    if (sequel !== "destroys") {
      const side = sequel === "goes back" ? a : b;
      await vm.up(on(side));
      assert.equal(vm.id, id);
      assert.doesNotMatch(vm.said("progress"), /^starting$/m, "the guest was booted again");
      await hosts.assertOnlyOn(side, id, running ? "running" : "shut off");
      await hosts.assertHasData(side, id);
      assert.match(await side.virsh("dominfo", id), /Autostart: +enable/);
      await assertSettled(vm, on(side));
    }
    await vm.destroy();
    assert.deepEqual(
      [await a.stateOf(id), await b.stateOf(id), a.files(), b.files()],
      [undefined, undefined, [], []],
    );
  }
}
