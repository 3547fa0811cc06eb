/**
 * With `track` or `keep`, an image and those that replace it form a series. Pulumi tells a delete nothing of the
 * program, so the images' own properties hold it. They are on users' images: never change their names.
 */
import type { Existing } from "../../lifecycle/definition";
import type { Mark } from "../../lifecycle/marks";
import type { Image } from "../api";
import type { Inputs, Outputs } from "../fields";

/** The nonce or the id of the series' first image. */
export const SERIES_LABEL = "pulumi_series";
/** The program's `keep`, for the delete of the image that this one replaces. */
export const KEEP_LABEL = "pulumi_keep";
/** The image's own id. Nova and Cinder copy properties to the images that they make, where it then differs. */
export const ID_LABEL = "pulumi_image";
/** When the image was replaced. Only an image that has this is deleted without being in Pulumi's state. */
export const REPLACED_LABEL = "pulumi_replaced_at";

export const isSeriesLabel = (key: string): boolean =>
  [SERIES_LABEL, KEEP_LABEL, ID_LABEL, REPLACED_LABEL].includes(key);

export const asksForSeries = ({ track, keep }: Inputs): boolean => track === true || keep !== undefined;

export const seriesOf = ({ id, outputs }: Existing<Inputs, Outputs>): string => outputs.__series ?? id;

export const isCopy = (image: Image): boolean => (image[ID_LABEL] ?? image.id) !== image.id;

export const isKept = (image: Image): boolean => REPLACED_LABEL in image && image[ID_LABEL] === image.id;

/** A label that someone has removed or spoilt costs no image. */
export const keepOf = (image: Image): number =>
  /^\d+$/.test(String(image[KEEP_LABEL])) ? Number(image[KEEP_LABEL]) : Infinity;

export function labelsForNew(inputs: Inputs, { nonce }: Mark, replaced?: Image): Record<string, string> {
  const inherited =
    replaced && !isCopy(replaced) ? (replaced[SERIES_LABEL] as string | undefined) : undefined;
  const series = inherited ?? (asksForSeries(inputs) ? (replaced?.id ?? nonce) : undefined);
  return series === undefined ? {} : { [SERIES_LABEL]: series, [KEEP_LABEL]: String(inputs.keep ?? 0) };
}

/** For the image that is in state. */
export function labelsForCurrent(
  existing: Existing<Inputs, Outputs>,
  inputs: Inputs,
): Record<string, string> {
  if (existing.outputs.__series === undefined) return {};
  return {
    [SERIES_LABEL]: seriesOf(existing),
    [KEEP_LABEL]: String(inputs.keep ?? 0),
    [ID_LABEL]: existing.id,
  };
}
