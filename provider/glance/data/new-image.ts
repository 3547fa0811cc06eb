/** The image that a create is filling. It may be a crashed run's, in any state. */
import type { CreateContext } from "../../lifecycle/definition";
import { InputError } from "../../lifecycle/errors";
import { markLabels } from "../../lifecycle/marks";
import { sendOnce } from "../../lifecycle/send-once";
import { waitFor } from "../../lifecycle/wait";
import { asText, hasStatus, type Session, toRequest } from "../../openstack";
import { Glance, type Image, type Task } from "../api";
import { explainRefusal, ImportFailure, usedIdError } from "../errors";
import { fields, type InputsWithLocation, type Outputs } from "../fields";
import { hasMetImport, importProgress, isImporting, mayHaveFailed } from "../status";
import type { Formats } from "./formats";

export class NewImage {
  readonly glance: Glance;
  private openId?: string;

  constructor(
    readonly context: CreateContext<Session, Outputs>,
    readonly inputs: InputsWithLocation,
    private readonly labels: Record<string, string> = {},
  ) {
    this.glance = new Glance(context.session);
  }

  /** Protection is left for last, so that an image with the wrong data can be deleted. */
  createRequest(formats: Formats): Record<string, unknown> {
    const { inputs, context, labels } = this;
    const values = {
      ...inputs,
      diskFormat: formats.disk,
      containerFormat: formats.container,
      protected: undefined,
    };
    return {
      ...asText(inputs.properties),
      ...markLabels(context.mark),
      ...labels,
      ...toRequest(fields, values),
    };
  }

  /** Takes over a crashed run's image, or else makes an empty one. */
  async open(formats: Formats): Promise<Image> {
    const { context, glance, inputs } = this;
    let made: Image | undefined;
    const id = (this.openId ??= await context.createOnce(async () => {
      made = await glance.create(this.createRequest(formats)).catch((error: unknown) => {
        throw inputs.imageId && hasStatus(error, 409)
          ? usedIdError(inputs.imageId)
          : explainRefusal(error, inputs);
      });
      return made.id;
    }));
    const image = made ?? (await glance.existingImage(id));
    const fits =
      image.status !== "queued" ||
      (image.disk_format === formats.disk && image.container_format === formats.container);
    return fits ? image : this.reopen(image, formats);
  }

  /** A fresh image is simpler to trust than one that a failure has been through. */
  async reopen(image: Image, formats: Formats): Promise<Image> {
    if (this.inputs.imageId !== undefined) return this.reuse(image, formats);
    await this.discard(image);
    return this.open(formats);
  }

  /** A deleted image's id can never be used again. */
  private async reuse({ id, status }: Image, { disk, container }: Formats): Promise<Image> {
    if (status === "queued")
      return this.glance.patch(id, [
        { op: "replace", path: "/disk_format", value: disk },
        { op: "replace", path: "/container_format", value: container },
      ]);
    throw new InputError(
      "imageId",
      `an earlier attempt left the image ${id} ${status}, and Glance takes data only while it is queued. Run ` +
        "`pulumi up` again once it is, or choose another id.",
    );
  }

  async discard(image: Image): Promise<void> {
    // A run that was cut short at its very end has protected it already.
    if (image.protected)
      await this.glance.patch(image.id, [{ op: "replace", path: "/protected", value: false }]);
    await this.glance.delete(image.id);
    this.openId = undefined;
  }

  async discardOpen(): Promise<void> {
    const image = this.openId && (await this.glance.image(this.openId));
    if (image) await this.discard(image);
  }

  /** Starts an import, unless a request whose reply was lost has done so. */
  async startImport(id: string, method: { name: string; uri?: string }): Promise<void> {
    const ifStarted = async () => {
      const image = await this.glance.existingImage(id);
      return isImporting(image) ||
        image.status === "active" ||
        (image.status === "queued" && hasMetImport(image))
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
    let previous: Image | undefined;
    const progressOf = ([image, tasks]: [Image, Task[]]) => {
      const progress = importProgress(image, tasks, previous);
      previous = image;
      if (progress.state !== "failed") return progress;
      throw new ImportFailure(`Glance could not import ${what}: ${progress.reason}`);
    };
    return (await waitFor(poll, progressOf, this.context))[0];
  }
}
