/** A create that the engine has not heard the end of: its journal entry, and the call that must happen only once. */
import { randomUUID } from "node:crypto";
import type { AnyDefinition, Context, CreateContext, Existing, Search } from "./definition";
import { UncertainError } from "./errors";
import { changeOf, pick, touchesObject, type Values } from "./fields";
import { digestsOf, type Entry, type Journal } from "./journal";
import { idsWithNonce, searchFor } from "./leftovers";
import type { Properties } from "./meta";
import { generateName } from "./names";
import { sendOnce } from "./send-once";

export class PendingCreate {
  /** The object, from the moment that it is known to exist. */
  id?: string;
  outputs: Properties = {};
  /** The inputs that differ from those of the interrupted create whose object was taken over. */
  changedSinceCrash: string[] = [];
  private entry!: Entry;
  private resumed = false;
  private sentAgain = false;
  private saving = Promise.resolve();

  constructor(
    private readonly definition: AnyDefinition,
    private readonly context: Context<unknown>,
    private readonly journal: Journal,
    private readonly urn: string,
    private readonly inputs: Values,
  ) {}

  get name(): string {
    return this.inputs.name ?? (this.entry.generatedName ??= generateName(this.definition, this.urn));
  }

  private get search(): Search {
    return searchFor(this.entry, this.urn, this.name);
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

  contextForCreate(): CreateContext<unknown, Properties> {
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

  /** Failing to list them is no reason to fail. */
  async otherObjectsWithThisUrn(): Promise<string[]> {
    if (this.resumed) return [];
    const marked = await this.definition.findMarked(this.context, this.search).catch(() => []);
    return marked.filter(({ nonce }) => nonce !== this.entry.nonce).map(({ id }) => id);
  }

  /** A request that we gave up on may have landed after its repeat. */
  async deleteDuplicates(): Promise<void> {
    if (!this.sentAgain && !this.resumed) return;
    for (const id of await this.findOwn()) if (id !== this.id) await this.delete(id);
  }

  private digests(): Record<string, string> {
    const describing = pick(this.inputs, (name) => touchesObject(changeOf(this.definition.fields, name)));
    return digestsOf(this.entry.nonce, describing);
  }

  private async findOwn(): Promise<string[]> {
    return idsWithNonce(await this.definition.findMarked(this.context, this.search), this.entry);
  }

  private existing(id: string): Existing<Values, Properties> {
    const { name } = this;
    return { id, name, inputs: { ...this.inputs, name }, outputs: {}, imported: false };
  }

  private delete(id: string): Promise<void> {
    return this.definition.delete(this.context, this.existing(id));
  }

  private async resume(interrupted: Entry): Promise<void> {
    this.entry = interrupted;
    const { noun } = this.definition;
    const digests = this.digests();
    const names = Object.keys({ ...digests, ...interrupted.digests });
    const changed = names.filter((name) => digests[name] !== interrupted.digests[name]);
    const own = await this.findOwn();
    const [id] = own;
    if (id !== undefined && !(await this.canBeUpdated(id, changed))) {
      this.context.warn(
        `An interrupted run left the ${noun} ${id}, and ${changed.join(" and ")} changed since. Making it again.`,
      );
      for (const leftover of own) await this.delete(leftover);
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
    if (changed.some((name) => changeOf(this.definition.fields, name) !== "update")) return false;
    const seen = await this.definition.read(this.context, this.existing(id));
    return seen !== undefined && changed.every((name) => name in seen.observed && name in this.inputs);
  }

  private note(key: string, value: string | undefined): Promise<void> {
    if (value === undefined) delete this.entry.notes[key];
    else this.entry.notes[key] = value;
    return (this.saving = this.saving.then(() => this.journal.write(this.entry)));
  }

  private async makeOnce(make: () => Promise<string>): Promise<string> {
    let attempts = 0;
    const findId = async () => (this.id = (await this.findOwn())[0]);
    const send = () => {
      this.sentAgain ||= ++attempts > 1;
      return make();
    };
    try {
      return await sendOnce(send, findId, this.context);
    } catch (error) {
      if (error instanceof UncertainError || this.context.signal.aborted) throw error;
      // Even a plain refusal can leave an object behind, or be the answer to a repeat of what worked.
      const id = await findId().catch(() => undefined);
      if (id !== undefined && attempts > 1) return id;
      throw error;
    }
  }
}
