/** The projects that an image is shared with. Members that a program never declared are left alone. */
import type { Context, Update } from "../lifecycle/definition";
import { InputError, messageOf } from "../lifecycle/errors";
import { connector, hasStatus, type Session } from "../openstack";
import { Glance, type Image } from "./api";
import { type Inputs, memberOf, type Outputs } from "./fields";

type Member = ReturnType<typeof memberOf>;

/** Only the member's own project, or an administrator, can accept for it. */
async function sessionToAccept(
  context: Context<Session>,
  { cloud }: Member,
  index: number,
): Promise<Session> {
  if (cloud === undefined) return context.session;
  try {
    const { session } = await connector.connect({ cloud, region: context.session.region }, context);
    if (session.location.key.cloud === context.session.location.key.cloud) return session;
    throw new Error(`it reaches ${session.location.label}, and the image is in another cloud.`);
  } catch (error) {
    throw new InputError(["members", index, "cloud"], messageOf(error).replace(/^cloud: /, ""), {
      cause: error,
    });
  }
}

export async function checkMemberLogins(
  context: Context<Session>,
  members: Inputs["members"] = [],
): Promise<void> {
  for (const [index, member] of members.map(memberOf).entries()) {
    if (member.accept) await sessionToAccept(context, member, index);
  }
}

/** The declared members that the image has, each without its `accept` if it has not accepted. */
export async function readMembers(
  glance: Glance,
  image: Image,
  declared: Inputs["members"] = [],
): Promise<Inputs["members"]> {
  const found = declared.length > 0 ? await glance.members(image) : [];
  return declared.flatMap((given) => {
    const { projectId, accept } = memberOf(given);
    const status = found.find(({ member_id }) => member_id === projectId)?.status;
    if (status === undefined) return [];
    return accept && status !== "accepted" ? projectId : given;
  });
}

export async function removeMembers(
  glance: Glance,
  image: Image,
  { existing, inputs, failedUpdates }: Update<Inputs, Outputs>,
): Promise<void> {
  if (image.visibility !== "shared") return;
  const idsIn = ({ members = [] }: Partial<Inputs>) => members.map((member) => memberOf(member).projectId);
  for (const projectId of new Set([existing.inputs, ...failedUpdates].flatMap(idsIn))) {
    if (!idsIn(inputs).includes(projectId)) await glance.removeMember(image.id, projectId);
  }
}

export async function addMembers(
  context: Context<Session>,
  image: Image,
  { members = [] }: Inputs,
): Promise<void> {
  const glance = new Glance(context.session);
  const found = members.length > 0 ? await glance.members(image) : [];
  for (const [index, member] of members.map(memberOf).entries()) {
    const { projectId, accept } = member;
    const status = found.find(({ member_id }) => member_id === projectId)?.status;
    if (status === undefined) await glance.addMember(image.id, projectId);
    if (!accept || status === "accepted") continue;
    await new Glance(await sessionToAccept(context, member, index))
      .acceptMember(image.id, projectId)
      .catch((error: unknown) => {
        if (!hasStatus(error, 403, 404)) throw error;
        const problem = `only the project ${projectId} or an administrator can accept the image. Set this member's cloud to a login of that project.`;
        throw new InputError(["members", index], `${problem} (${error.message})`, { cause: error });
      });
  }
}
