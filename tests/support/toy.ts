/**
 * The smallest useful resource: a JSON file in a folder. It lets the shared lifecycle be tested with no lab,
 * and with failures at exact moments. Every real resource is held to the same contract on its real service.
 */
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import providers from "../../provider";
import type { Definition } from "../../provider/lifecycle/definition";
import { InputError, TakenError, UncertainError } from "../../provider/lifecycle/errors";
import { type InputsOf, schemaOf } from "../../provider/lifecycle/fields";
import { defineProvider } from "../../provider/lifecycle/provider";
import { done, failed, pending, waitFor } from "../../provider/lifecycle/wait";
import { INPUT_NAMES } from "../../sdk/core/input-names";
import { PrivateCloudResource } from "../../sdk/core/resource";

/** The service. A file named after a fault makes that fault happen. */
export class Shelf {
  constructor(readonly folder: string) {}

  all() {
    const files = readdirSync(this.folder).filter((file) => file.endsWith(".json"));
    return files.map((file) => JSON.parse(readFileSync(join(this.folder, file), "utf8")));
  }

  get = (id: string) => this.all().find((toy) => toy.id === id);
  /** In one step, since another process may be reading. */
  put = (toy) => {
    const partial = join(this.folder, `${toy.id}.${process.pid}`);
    writeFileSync(partial, JSON.stringify(toy));
    renameSync(partial, join(this.folder, `${toy.id}.json`));
  };
  remove = (id: string) => rmSync(join(this.folder, `${id}.json`), { force: true });
  arm = (fault: string) => writeFileSync(join(this.folder, fault), "");

  /** Makes it as if the request for this toy were still on its way, to arrive just before the next. */
  delay = (id: string) => renameSync(join(this.folder, `${id}.json`), join(this.folder, `${id}.json.late`));

  takeLateRequests() {
    for (const file of readdirSync(this.folder).filter((one) => one.endsWith(".late")))
      renameSync(join(this.folder, file), join(this.folder, file.replace(".late", "")));
  }

  /** Whether the fault was armed. It happens once. */
  trips(fault: string) {
    const armed = existsSync(join(this.folder, fault));
    rmSync(join(this.folder, fault), { force: true });
    return armed;
  }
}

const text = z.string().optional();

const fields = {
  shelf: { schema: text, change: "connection" },
  password: { schema: text, change: "connection", secret: true },
  region: { schema: text, change: "location" },
  name: { schema: z.string().min(1).optional(), change: "update" },
  material: { schema: z.enum(["wood", "tin", "ice", "slow"]).optional(), change: "replace" },
  colour: { schema: text, change: "update", meaning: (colour: string) => colour.toLowerCase() },
  size: { schema: z.int().positive().optional(), change: "update", default: 1 },
  labels: { schema: z.record(z.string(), z.string()).optional(), change: "update" },
  parts: {
    schema: z.array(z.strictObject({ name: z.string(), count: z.int().optional() })).optional(),
    change: "update",
  },
} as const;

type Inputs = InputsOf<typeof fields>;
type Outputs = { name: string; status: string; description: string; finish: object };

const outputsOf = (toy): Outputs => ({
  name: toy.name,
  status: toy.status,
  description: `a ${toy.colour} toy`,
  finish: { paint: toy.colour ?? "none" },
});

const definition: Definition<Inputs, Outputs, Shelf> = {
  noun: "toy",
  fields,
  schema: schemaOf(fields),
  outputs: {
    name: { stableUnless: ["name"] },
    status: {},
    description: { from: ["colour"], stableUnless: ["colour"] },
    finish: { from: ["colour"] },
  },

  connector: {
    async connect({ shelf = process.env.TOY_SHELF!, region = "north", password = process.env.TOY_PASSWORD }) {
      const lock = join(shelf, "password");
      if (existsSync(lock) && readFileSync(lock, "utf8") !== password)
        throw new Error(`${password} is wrong`);
      return {
        session: new Shelf(shelf),
        location: { key: { shelf, region }, label: `${shelf} (${region})` },
      };
    },
    fallbacks: () => [{ password: undefined }],
    movable: ["region"],
  },

  check: {
    async withService(_context, { known: { colour } }) {
      if (colour?.startsWith("unheard-of")) throw new InputError("colour", `there is no ${colour} paint.`);
    },
  },

  diff: {
    inputs(existing, inputs, changes) {
      if ((inputs.size ?? Infinity) < (existing.inputs.size ?? 0)) changes.refuse("size", "toys only grow.");
    },
    async withService({ session }, { deleteFirst }) {
      if (deleteFirst && session.trips("out-of-stock")) throw new InputError("material", "is out of stock.");
    },
    uniqueValues: ({ name }) => (name ? [`name ${name}`] : []),
    dataLost: ({ inputs }) => inputs.parts?.map((part) => `the ${part.name}`) ?? [],
  },

  findMarked: async ({ session }, { mark }) =>
    session.all().filter((toy) => toy.nonce === mark.nonce || toy.owner === mark.owner),
  findId: async ({ session }, reference) =>
    session.all().find((toy) => [toy.id, toy.name].includes(reference))?.id,

  async create(context, { shelf, region, password, ...fields }) {
    const { session, mark } = context;
    const id = await context.createOnce(async () => {
      session.takeLateRequests();
      const holder = session.all().find((toy) => toy.name === fields.name);
      if (holder) throw new TakenError(`The name "${fields.name}"`, holder.id);
      if (session.trips("lose-request")) throw new UncertainError("connection reset");
      const toy = {
        id: randomUUID(),
        ...mark,
        ...fields,
        status: fields.material === "ice" ? "melted" : "new",
      };
      session.put(toy);
      if (session.trips("lose-reply")) throw new UncertainError("connection reset");
      if (session.trips("refuse-after-making")) throw new Error("the shelf is full");
      return toy.id;
    });
    const progressOf = ({ status, material }) => {
      if (status === "melted") return failed("the toy melted");
      return material === "slow" ? pending("still drying") : done();
    };
    await new Promise((resolve) => setImmediate(resolve));
    return outputsOf(await waitFor(async () => session.get(id), progressOf, context));
  },

  async read({ session }, { id }) {
    if (session.trips("outage")) throw new Error("the shelf is unreachable");
    const toy = session.get(id);
    if (!toy) return undefined;
    const { name, material = "wood", colour, size, labels } = toy;
    const repair = { melted: "replace", dusty: "update" }[toy.status];
    return {
      outputs: outputsOf(toy),
      observed: { name, material, colour: colour?.toUpperCase(), size, labels },
      unhealthy: repair && { reason: `it is ${toy.status}`, repair },
    };
  },

  async update({ session }, { existing, inputs, changed }) {
    if (!session.get(existing.id)) throw new Error("no such toy");
    const toy = { ...session.get(existing.id), status: "updated" };
    for (const field of changed) toy[field] = inputs[field];
    session.put(toy);
    if (session.trips("fail-update")) throw new Error(`${existing.inputs.colour} under ${inputs.colour} ran`);
    if (session.trips(`refuse-${toy.name}`)) {
      const quoted = JSON.stringify([existing.inputs, inputs]);
      throw new Error(`cannot go ${encodeURIComponent(quoted)} or ${JSON.stringify(quoted)}`);
    }
    return outputsOf(toy);
  },

  delete: async ({ session }, { id }) => session.remove(id),
};

export const toyProvider = defineProvider(definition);

Object.defineProperty(providers, "toy", { value: toyProvider, configurable: true });
INPUT_NAMES.Toy = Object.keys(fields);

export class Toy extends PrivateCloudResource {
  constructor(name: string, args, opts?) {
    super("Toy" as never, name, args, ["name", "status", "description", "finish"], opts);
  }

  static get(name: string, id, where = {}, opts?) {
    return new Toy(name, where, { ...opts, id });
  }
}
