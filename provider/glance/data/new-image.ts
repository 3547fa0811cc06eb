/** The image that a create is filling. It may be a crashed run's, in any state. */
import type { CreateContext } from "../../lifecycle/definition";
import { type Mark, markLabels } from "../../lifecycle/marks";
import { sendOnce } from "../../lifecycle/send-once";
import { waitFor } from "../../lifecycle/wait";
import { asText, hasStatus, type Session, toRequest } from "../../openstack";
import { Glance, type Image, type Task } from "../api";
import { explainVisibility, ImportFailure } from "../errors";
import { fields, type Inputs, type InputsWithLocation, type Outputs } from "../fields";
import { importProgress, isImporting, mayHaveFailed } from "../status";
import type { Formats } from "./formats";

/** Protection is left for last, so that an image with the wrong data can be deleted. */
export function createRequest(inputs: Inputs, formats: Formats, mark: Mark): Record<string, unknown> {
  const values = {
    ...inputs,
    diskFormat: formats.disk,
    containerFormat: formats.container,
    protected: undefined,
  };
  return { ...asText(inputs.properties), ...markLabels(mark), ...toRequest(fields, values) };
}

export class NewImage {
  readonly glance: Glance;

  constructor(
    readonly context: CreateContext<Session, Outputs>,
    readonly inputs: InputsWithLocation,
  ) {
    this.glance = new Glance(context.session);
  }

  /** Takes over a crashed run's image, or else makes an empty one. */
  async open(formats: Formats): Promise<Image> {
    const { context, glance, inputs } = this;
    let made: Image | undefined;
    const id = await context.createOnce(async () => {
      made = await glance.create(createRequest(inputs, formats, context.mark)).catch((error: unknown) => {
        throw explainVisibility(error, inputs.visibility);
      });
      return made.id;
    });
    const image = made ?? (await glance.existingImage(id));
    const fits = image.status !== "queued" || image.disk_format === formats.disk;
    return fits ? image : this.reopen(image, formats);
  }

  /** A fresh image is simpler to trust than one that a failure has been through. */
  async reopen(image: Image, formats: Formats): Promise<Image> {
    await this.discard(image);
    return this.open(formats);
  }

  async discard(image: Image): Promise<void> {
    // A run that was cut short at its very end has protected it already.
    if (image.protected)
      await this.glance.patch(image.id, [{ op: "replace", path: "/protected", value: false }]);
    await this.glance.delete(image.id);
  }

  /** Starts an import, unless a request whose reply was lost has done so. */
  async startImport(id: string, method: { name: string; uri?: string }): Promise<void> {
    const ifStarted = async () => {
      const image = await this.glance.existingImage(id);
      return isImporting(image) || image.status === "active" || image.os_glance_failed_import
        ? image
        : undefined;
    };
    const start = () => this.glance.startImport(id, method, this.inputs.stores);
    await sendOnce<unknown>(start, ifStarted, this.context).catch(async (error: unknown) => {
      if (!hasStatus(error, 409) || !(await ifStarted())) throw error;
    });
  }

  /** @param what The data, as messages name it. */
  async imported(id: string, what: string): Promise<Image> {
    const poll = async (): Promise<[Image, Task[]]> => {
      const image = await this.glance.existingImage(id);
      return [image, mayHaveFailed(image) ? await this.glance.tasksOf(id) : []];
    };
    const progressOf = ([image, tasks]: [Image, Task[]]) => {
      const progress = importProgress(image, tasks);
      if (progress.state !== "failed") return progress;
      throw new ImportFailure(`Glance could not import ${what}: ${progress.reason}`);
    };
    return (await waitFor(poll, progressOf, this.context))[0];
  }
}
