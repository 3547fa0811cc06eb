/** `GlanceImportedImage.find`: a look-up whose inputs say what to match. */
import { InputError } from "../lifecycle/errors";
import { problemsWith } from "../lifecycle/problems";
import { asText, type Session } from "../openstack";
import { Glance, type Image } from "./api";
import { type Inputs, schema } from "./fields";

/** The id that `find` gives Pulumi. */
export const NEWEST = "(the newest match)";

const filterSchema = schema.pick({
  name: true,
  tags: true,
  properties: true,
  owner: true,
  visibility: true,
  cloud: true,
  region: true,
});

export async function findNewest(session: Session, inputs: Partial<Inputs>): Promise<string> {
  // `method` is a default, not the program's.
  const { method, ...filter } = inputs;
  const problems = problemsWith(filterSchema, filter);
  if (problems.length > 0) throw new InputError("find", problems.join(" "));
  const { name, tags = [], owner, visibility } = filter;
  const properties = Object.entries(asText(filter.properties));
  const asked = [
    ...(name === undefined ? [] : [`the name "${name}"`]),
    ...tags.map((tag) => `the tag "${tag}"`),
    ...properties.map(([key, value]) => `${key} "${value}"`),
  ];
  if (asked.length === 0) throw new InputError("find", "give a name, tags or properties.");

  // A server's snapshot inherits the properties of its image, and is newer.
  const wantsSnapshots =
    name !== undefined || tags.length > 0 || properties.some(([key]) => key === "image_type");
  // Glance would take some property names for options of the listing, and may compare without regard to case.
  const matches = (image: Image) =>
    image.name === (name ?? image.name) &&
    tags.every((tag) => image.tags.includes(tag)) &&
    properties.every(([key, value]) => image[key] === value) &&
    (wantsSnapshots || !("base_image_ref" in image));
  const query = {
    name: name && `eq:${name}`,
    tag: tags,
    owner,
    visibility,
    status: "active",
    sort: "created_at:desc",
  };
  const newest = (await new Glance(session).images(query)).find(matches);
  if (newest) return newest.id;
  throw new InputError(
    "find",
    `no active image in ${session.location.label} has ${asked.join(" and ")}${owner ? `, and the owner ${owner}` : ""}. ` +
      'Hidden images are not searched, nor are community images without visibility: "community".',
  );
}
