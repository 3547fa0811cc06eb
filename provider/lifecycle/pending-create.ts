/** A create that the engine has not saved yet: its journal entry, and the call that must happen only once. */
import { randomUUID } from "node:crypto";
import {
  changedSince,
  type CreateEntry,
  digestsOf,
  type ResourceInEntry,
  searchFor,
  waitUntilSavedOrLost,
} from "./create-entry";
import type { AnyDefinition, Context, CreateContext, Search } from "./definition";
import { TakenError, UncertainError } from "./errors";
import type { Values } from "./fields";
import type { JournalEntry } from "./journal";
import { findLeftovers, type Interrupted, leftoverAsExisting, reasonToDelete } from "./leftovers";
import type { Properties } from "./meta";
import { generateName } from "./names";
import { sendOnce } from "./send-once";
import { timeAfter } from "./state";

export class PendingCreate {
  /** The object, from the moment that it is known to exist. */
  id?: string;
  outputs: Properties = {};
  /** The inputs that differ from those of the interrupted create whose object was taken over. */
  changedSinceCrash: string[] = [];
  private entry!: CreateEntry;
  private resumed = false;
  private changedSinceEntry: string[] = [];
  private sentAgain = false;
  private saving = Promise.resolve();

  constructor(
    private readonly definition: AnyDefinition,
    private readonly context: Context<unknown>,
    private readonly journal: JournalEntry<CreateEntry>,
    private readonly resource: ResourceInEntry,
    private readonly inputs: Values,
  ) {}

  get name(): string {
    return (
      this.inputs.name ?? (this.entry.generatedName ??= generateName(this.definition, this.resource.urn))
    );
  }

  private get search(): Search {
    return searchFor(this.entry, this.resource.urn, this.name);
  }

  /** Picks up an interrupted create or starts a new one, and writes that down before anything is made. */
  async begin(): Promise<void> {
    await waitUntilSavedOrLost(this.journal, this.context);
    const interrupted = this.journal.read();
    if (interrupted) await this.resume(interrupted);
    if (!this.resumed) this.entry = { nonce: randomUUID(), digests: {}, notes: {} };
    // A taken-over object still has the inputs that it was made with, should this run crash too.
    if (this.id === undefined)
      this.entry.digests = digestsOf(this.definition.fields, this.entry.nonce, this.inputs);
    this.entry.resource = this.resource;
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
  async otherObjectsWithThisUrn(oncePerRun: Search["oncePerRun"]): Promise<string[]> {
    if (this.resumed) return [];
    const marked = await this.definition
      .findMarked(this.context, { ...this.search, oncePerRun })
      .catch(() => []);
    return marked.filter(({ nonce }) => nonce !== this.entry.nonce).map(({ id }) => id);
  }

  /** A request that we gave up on may have landed after its repeat. */
  async deleteDuplicates(): Promise<void> {
    if (!this.sentAgain && !this.resumed) return;
    for (const id of await this.findOwn()) if (id !== this.id) await this.delete(id);
  }

  /** Marks the entry as reported, and returns the `createdAt` by which the saved state will be known. */
  async report(): Promise<string> {
    const earlier = this.entry.reported;
    const createdAt = timeAfter(earlier?.createdAt);
    // Nothing tells an earlier result that the engine lost from one that it saved, and is now replacing.
    this.entry.reported = {
      createdAt,
      mayShareId: earlier !== undefined || this.definition.reusesIds === true,
    };
    await this.saving;
    await this.journal.write(this.entry);
    return createdAt;
  }

  private get interrupted(): Interrupted {
    return { entry: this.entry, urn: this.resource.urn, inputs: this.inputs };
  }

  private findOwn(): Promise<string[]> {
    return findLeftovers(this.definition, this.context, this.interrupted);
  }

  private delete(id: string): Promise<void> {
    return this.definition.delete(this.context, leftoverAsExisting(this.definition, this.interrupted, id));
  }

  /** Whether the program has changed too much for this leftover to be taken over. If so, it says why. */
  private async mustBeDeleted(id: string): Promise<boolean> {
    const { definition, context, inputs } = this;
    const leftover = leftoverAsExisting(definition, this.interrupted, id);
    const reason = await reasonToDelete(definition, context, leftover, this.changedSinceEntry, inputs);
    if (reason) context.warn(reason);
    return reason !== undefined;
  }

  private async resume(entry: CreateEntry): Promise<void> {
    this.entry = entry;
    this.changedSinceEntry = changedSince(entry, this.definition.fields, this.inputs);
    const own = await this.findOwn();
    const [id] = own;
    if (id !== undefined && (await this.mustBeDeleted(id))) {
      for (const one of own) await this.delete(one);
      return;
    }
    this.resumed = true;
    if (id !== undefined) this.takeOver(id);
  }

  private takeOver(id: string): string {
    this.context.warn(`Taking over the ${this.definition.noun} ${id}, which an interrupted run left.`);
    this.changedSinceCrash = this.changedSinceEntry;
    return (this.id = id);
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
      if (id === undefined || !this.resumed || !(error instanceof TakenError)) throw error;
      // The killed run's request arrived only after the search for its object.
      if (!(await this.mustBeDeleted(id))) return this.takeOver(id);
      await this.delete(id);
      this.id = undefined;
      this.changedSinceEntry = [];
      return this.makeOnce(make);
    }
  }
}
