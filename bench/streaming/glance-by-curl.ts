/** An upload to Glance with curl. The login is no part of it. */
import { run } from "../lab";

const openstack = async <T>(...words: string[]) =>
  JSON.parse(await run("openstack", [...words, "--format=json"])) as T;

export async function glanceUploader(
  flags: string[],
): Promise<(name: string, file: string) => Promise<void>> {
  const { id: token } = await openstack<{ id: string }>("token", "issue");
  const catalog = await openstack<{ endpoints: { interface: string; url: string }[] }>(
    "catalog",
    "show",
    "image",
  );
  const images = `${catalog.endpoints.find((one) => one.interface === "public")?.url}/v2/images`;
  const curl = (...words: string[]) =>
    run("curl", [...flags, "--header", `X-Auth-Token: ${token}`, ...words]);
  return async (name, file) => {
    const draft = JSON.stringify({ name, disk_format: "raw", container_format: "bare" });
    const { id } = JSON.parse(await curl("--json", draft, images)) as { id: string };
    await curl(
      "--header",
      "Content-Type: application/octet-stream",
      "--upload-file",
      file,
      `${images}/${id}/file`,
    );
  };
}
