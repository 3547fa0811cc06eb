/** One create's hold on its object: the mark, the journal entry, and the call that must happen only once. */
import { randomBytes, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { AnyDefinition, Context, CreateContext, Existing, Search, Values } from "./definition";
import { UncertainError } from "./errors";
import { pick, ruleOf, touchesObject } from "./fields";
import { digestsOf, type Entry, type Journal } from "./journal";
import { ownerOf } from "./marks";
import { logicalName } from "./meta";

const MOST_TRIES = 4;
const SETTLE_MS = 500;

type Outputs = Record<string, unknown>;

export class Creation {
  /** The object, from the moment that it is known to exist. */
  id?: string;
  outputs: Outputs = {};
  /** The inputs that differ from those of the interrupted create whose object was taken over. */
  changedSinceCrash: string[] = [];
  private entry!: Entry;
  private resumed = false;
  private retried = false;
  private saving = Promise.resolve();

  constructor(
    private readonly definition: AnyDefinition,
    private readonly context: Context<unknown>,
    private readonly journal: Journal,
    private readonly urn: string,
    private readonly inputs: Values,
  ) {}

  get name(): string {
    return this.inputs.name ?? (this.entry.generatedName ??= this.generateName());
  }

  private get search(): Search {
    const mark = { nonce: this.entry.nonce, owner: ownerOf(this.urn) };
    return { mark, name: this.name, notes: this.entry.notes };
  }

  /** Picks up an interrupted create or starts a new one, and writes that down before anything is made. */
  async begin(): Promise<void> {
    const interrupted = await this.journal.read();
    if (interrupted) await this.resume(interrupted);
    if (!this.resumed) this.entry = { nonce: randomUUID(), digests: {}, notes: {} };
    // A taken-over object still has the inputs that it was made with, should this run crash too.
    if (this.id === undefined) this.entry.digests = this.digests();
    if (this.inputs.name === undefined) this.entry.generatedName = this.name;
    await this.journal.write(this.entry);
  }

  /** The objects that an interrupted create of this resource made. */
  async leftovers(): Promise<string[]> {
    const interrupted = await this.journal.read();
    if (!interrupted) return [];
    this.entry = interrupted;
    return this.findOwn();
  }

  contextForCreate(): CreateContext<unknown, Outputs> {
    let takenOver = this.id;
    return {
      ...this.context,
      ...this.search,
      resumed: this.resumed,
      record: (outputs) => Object.assign(this.outputs, outputs),
      note: (key, value) => this.note(key, value),
      createOnce: async (make) => {
        const id = takenOver ?? (await this.makeOnce(make));
        takenOver = undefined;
        this.context.progress(`made ${this.definition.noun} ${id}`);
        return (this.id = id);
      },
    };
  }

  /** Other objects that were made for this URN. Failing to list them is no reason to fail. */
  async strangers(): Promise<string[]> {
    if (this.resumed) return [];
    const marked = await this.definition.find(this.context, this.search).catch(() => []);
    return marked.filter(({ nonce }) => nonce !== this.entry.nonce).map(({ id }) => id);
  }

  /** A request that we gave up on may have landed after its repeat. */
  async removeTwins(): Promise<void> {
    if (!this.retried && !this.resumed) return;
    for (const id of await this.findOwn()) if (id !== this.id) await this.remove(id);
  }

  private generateName(): string {
    const [logical, suffix] = [logicalName(this.urn), randomBytes(4).toString("hex").slice(1)];
    return this.definition.autoName?.(logical, suffix) ?? `${logical}-${suffix}`;
  }

  private digests(): Record<string, string> {
    const describing = pick(this.inputs, (field) => touchesObject(ruleOf(this.definition, field).effect));
    return digestsOf(this.entry.nonce, describing);
  }

  private async findOwn(): Promise<string[]> {
    const marked = await this.definition.find(this.context, this.search);
    return marked.filter(({ nonce }) => nonce === this.entry.nonce).map(({ id }) => id);
  }

  private existing(id: string): Existing<Values, Outputs> {
    const { name } = this;
    return { id, name, inputs: { ...this.inputs, name }, outputs: {}, imported: false };
  }

  private remove(id: string): Promise<void> {
    return this.definition.delete(this.context, this.existing(id));
  }

  private async resume(interrupted: Entry): Promise<void> {
    this.entry = interrupted;
    const { noun } = this.definition;
    const digests = this.digests();
    const fields = Object.keys({ ...digests, ...interrupted.digests });
    const changed = fields.filter((field) => digests[field] !== interrupted.digests[field]);
    const own = await this.findOwn();
    const [id] = own;
    if (id !== undefined && !(await this.canBeUpdated(id, changed))) {
      this.context.warn(
        `An interrupted run left the ${noun} ${id}, and ${changed.join(" and ")} changed since. Making it again.`,
      );
      for (const leftover of own) await this.remove(leftover);
      return;
    }
    this.resumed = true;
    if (id === undefined) return;
    this.context.warn(`Taking over the ${noun} ${id}, which an interrupted run left.`);
    this.id = id;
    this.changedSinceCrash = changed;
  }

  /** The journal does not hold the old values, so a change can be made only where they can be read back. */
  private async canBeUpdated(id: string, changed: string[]): Promise<boolean> {
    if (changed.length === 0) return true;
    if (changed.some((field) => ruleOf(this.definition, field).effect !== "update")) return false;
    const seen = await this.definition.read(this.context, this.existing(id));
    return seen !== undefined && changed.every((field) => field in seen.observed && field in this.inputs);
  }

  private note(key: string, value: string | undefined): Promise<void> {
    if (value === undefined) delete this.entry.notes[key];
    else this.entry.notes[key] = value;
    return (this.saving = this.saving.then(() => this.journal.write(this.entry)));
  }

  private async makeOnce(make: () => Promise<string>): Promise<string> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await make();
      } catch (error) {
        const uncertain = error instanceof UncertainError;
        if (uncertain) await sleep(SETTLE_MS * attempt, undefined, { signal: this.context.signal });
        // Even a plain refusal can leave an object behind, or be the answer to a repeat of what worked.
        const [id] = await this.findOwn().catch(() => Promise.reject(error as Error));
        this.id = id;
        if (id !== undefined && (uncertain || attempt > 1)) return id;
        if (!uncertain || attempt === MOST_TRIES) throw error;
        this.retried = true;
      }
    }
  }
}
