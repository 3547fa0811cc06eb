/** The image that a create is filling. It may be a crashed run's, in any state. */
import type { Context, CreateContext, Marked } from "../lifecycle/definition";
import { UncertainError } from "../lifecycle/errors";
import { type Mark, NONCE_LABEL, OWNER_LABEL } from "../lifecycle/marks";
import { waitFor } from "../lifecycle/wait";
import { hasStatus, type Session } from "../openstack";
import { Glance, type Image, type Task } from "./api";
import type { Formats } from "./formats";
import type { Outputs, Sourced } from "./schema";
import { newImageFields } from "./metadata";
import { importProgress, mayHaveFailed } from "./status";
import { explainVisibility, ImportFailure } from "./refusals";

export const MOST_TRIES = 4;

export async function findMarked({ session }: Context<Session>, mark: Mark): Promise<Marked[]> {
  const images = await new Glance(session).images({ [OWNER_LABEL]: mark.owner });
  // Nova copies an image's properties, ours too, to the snapshots of its servers.
  const ours = images.filter((image) => image.owner === session.projectId && !("base_image_ref" in image));
  return ours.map((image) => ({ id: image.id, nonce: image[NONCE_LABEL] as string | undefined }));
}

export class Draft {
  readonly glance: Glance;

  constructor(
    readonly context: CreateContext<Session, Outputs>,
    readonly inputs: Sourced,
  ) {
    this.glance = new Glance(context.session);
  }

  /** Takes over a crashed run's image, or else makes an empty one. */
  async open(formats: Formats): Promise<Image> {
    const { context, glance, inputs } = this;
    let made: Image | undefined;
    const id = await context.createOnce(async () => {
      made = await glance.create(newImageFields(inputs, formats, context.mark)).catch((error: unknown) => {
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
      await this.glance.edit(image.id, [{ op: "replace", path: "/protected", value: false }]);
    await this.glance.delete(image.id);
  }

  /** Starts an import, unless a request whose reply was lost has done so. */
  async startImport(id: string, method: { name: string; uri?: string }): Promise<void> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.glance.startImport(id, method, this.inputs.stores);
      } catch (error) {
        const uncertain = error instanceof UncertainError;
        if (!uncertain && !hasStatus(error, 409)) throw error;
        const image = await this.glance.existingImage(id);
        if (isImporting(image) || image.status === "active" || image.os_glance_failed_import) return;
        if (!uncertain || tries === MOST_TRIES) throw error;
      }
    }
  }

  /** @param what The data, as messages name it. */
  async imported(id: string, what: string): Promise<Image> {
    const look = async (): Promise<[Image, Task[]]> => {
      const image = await this.glance.existingImage(id);
      return [image, mayHaveFailed(image) ? await this.glance.tasksOf(id) : []];
    };
    const judge = ([image, tasks]: [Image, Task[]]) => {
      const progress = importProgress(image, tasks);
      if (progress.state !== "failed") return progress;
      throw new ImportFailure(`Glance could not import ${what}: ${progress.reason}`);
    };
    return (await waitFor(look, judge, this.context))[0];
  }
}

export function isImporting(image: Image): boolean {
  return image.status === "importing" || image.os_glance_import_task !== undefined;
}

/** An image that has had no data, and no failed attempt at it. */
export function isBlank(image: Image): boolean {
  return image.status === "queued" && !isImporting(image) && !image.os_glance_failed_import;
}
