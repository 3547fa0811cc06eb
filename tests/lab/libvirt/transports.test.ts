import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createWithContent, deleteVolume, openPool, readVolume } from "../../../provider/libvirt/storage";
import { LibvirtVolume } from "../../../sdk";
import { run } from "../../support/child-process";
import { labSetting, scratchFolder, uniqueName } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { connectTo } from "../../support/virsh";

const OTHER_HOST = { host: "6c61622d-0000-4000-8000-000000000002" };
const uriOf = (transport: string) => labSetting(`LAB_LIBVIRT_${transport}_URI`);
const parameter = (transport: string, name: string) => new URL(uriOf(transport)).searchParams.get(name)!;
const locationOf = async (uri: string) => (await connectTo(uri)).location.key;

/** An ssh that reads these lines before the lab's configuration, and counts its runs. */
function sshWith(configuration: string) {
  const folder = scratchFolder();
  const labs = readFileSync(join(dirname(parameter("SSH", "command")), "config"), "utf8");
  writeFileSync(join(folder, "config"), `${configuration}\n${labs}`);
  const script = `#!/bin/sh\necho >>${folder}/runs\nexec ssh -F ${folder}/config "$@"\n`;
  writeFileSync(join(folder, "ssh"), script, { mode: 0o755 });
  return {
    uri: (host = "lab-kvm") => `qemu+ssh://${host}/system?command=${folder}/ssh`,
    runs: () => readFileSync(join(folder, "runs")).length,
  };
}

describe("libvirt's transports", () => {
  const transports = {
    "a socket": () => uriOf("OTHER"),
    "ssh and virt-ssh-helper": () => `${uriOf("SSH")}&proxy=native`,
    "ssh and netcat": () => `${uriOf("SSH")}&proxy=netcat`,
    TCP: () => uriOf("TCP"),
    TLS: () => uriOf("TLS"),
  };
  for (const [transport, uri] of Object.entries(transports)) {
    it(`streams a volume to the host and back over ${transport}`, async () => {
      const host = await connectTo(uri());
      assert.deepEqual(host.location.key, OTHER_HOST);
      const [pool, bytes] = [await openPool(host, "default", "pool"), randomBytes(3_000_001)];
      const volume = await createWithContent(host, { pool, name: uniqueName("v"), format: "raw" }, bytes);
      try {
        assert.ok(readFileSync(volume.path).equals(bytes));
        assert.ok((await readVolume(host, volume.ref, bytes.length)).equals(bytes));
      } finally {
        await deleteVolume(host, volume.path);
      }
    });
  }

  it("takes another URI for the same host into state, and keeps the object", async () => {
    const volume = new Subject(LibvirtVolume);
    try {
      await volume.up({ uri: uriOf("TCP"), sizeGiB: 0.01 });
      const { id } = volume;
      assert.equal((await volume.up({ uri: uriOf("TLS"), sizeGiB: 0.01 })).step, "update");
      assert.equal(volume.id, id);
    } finally {
      await volume.destroy();
    }
  });

  describe("ssh", () => {
    it("runs once for many resources, and follows its configuration through a jump host", async () => {
      const ssh = sshWith("Host inner\n HostName 127.0.0.1\n Port 16522\n ProxyJump lab-kvm");
      const volumes = [0, 1, 2, 3].map(() => new Subject(LibvirtVolume));
      try {
        await Promise.all(volumes.map((volume) => volume.up({ uri: ssh.uri("inner"), sizeGiB: 0.01 })));
      } finally {
        await Promise.all(volumes.map((volume) => volume.destroy()));
      }
      assert.equal(ssh.runs(), 1);
    });

    it("takes the user, the port, the key and the known hosts from the URI", async () => {
      const files = dirname(parameter("SSH", "command"));
      const bare = join(scratchFolder(), "ssh");
      writeFileSync(
        bare,
        '#!/bin/sh\nexec ssh -F /dev/null -o IdentityAgent=none -o IdentitiesOnly=yes "$@"\n',
        { mode: 0o755 },
      );
      const query = `command=${bare}&keyfile=${files}/key&known_hosts=${files}/known_hosts`;
      assert.deepEqual(await locationOf(`qemu+ssh://root@127.0.0.1:16522/system?${query}`), OTHER_HOST);
    });

    it("reports an unknown host key with ssh's message after one try, unless told not to verify", async () => {
      const ssh = sshWith(`UserKnownHostsFile ${scratchFolder()}/none`);
      await assert.rejects(
        connectTo(ssh.uri()),
        /Cannot connect to libvirt at qemu\+ssh:\/\/lab-kvm\/system: ssh ended .*Host key verification failed. Make `ssh lab-kvm` log in without a prompt/,
      );
      assert.equal(ssh.runs(), 1);
      assert.deepEqual(await locationOf(`${ssh.uri()}&no_verify=1`), OTHER_HOST);
    });

    it("tells a daemon that cannot be reached from a login that failed", async () => {
      await assert.rejects(
        connectTo(`${uriOf("SSH")}&socket=${scratchFolder()}/none`),
        /ssh ended with status 1.*Check that libvirt runs on the host/,
      );
    });

    it("names a missing ssh", async () => {
      await assert.rejects(
        connectTo(`qemu+ssh://lab-kvm/system?command=${scratchFolder()}/ssh`),
        /needs the program .*ssh, which was not found/,
      );
    });

    it("keeps a socket's path as text in the remote shell", async () => {
      const socket = join(scratchFolder(), `a b'"$(x);&é`);
      symlinkSync(parameter("OTHER", "socket"), socket);
      assert.deepEqual(await locationOf(`${uriOf("SSH")}&socket=${encodeURIComponent(socket)}`), OTHER_HOST);
    });

    it("tells a user's session daemon from the system's, which is root's session", async () => {
      const session = (ssh) => ssh.replace("/system", "/session");
      const key = await locationOf(session(sshWith("User tenant").uri()));
      assert.match(key.session, /^tenant@./);
      assert.deepEqual(await locationOf(session(uriOf("SSH")).replace("//", "//tenant@")), key);
      assert.deepEqual(await locationOf(session(uriOf("SSH"))), OTHER_HOST);
    });
  });

  describe("TLS", () => {
    /** The lab's files, with a certificate that nobody signed in place of one of them. */
    async function withSelfSigned(name: "ca" | "client") {
      const folder = scratchFolder();
      cpSync(parameter("TLS", "pkipath"), folder, { recursive: true });
      const files = ["-keyout", `${folder}/${name}key.pem`, "-out", `${folder}/${name}cert.pem`];
      await run(
        "openssl",
        "req",
        "-x509",
        "-noenc",
        "-newkey",
        "ed25519",
        "-subj",
        "/CN=untrusted",
        ...files,
      );
      return `qemu://127.0.0.1/system?pkipath=${folder}`;
    }

    it("refuses a daemon that the CA did not sign, unless told not to verify", async () => {
      const uri = await withSelfSigned("ca");
      await assert.rejects(connectTo(uri), /Cannot connect .*certificate/);
      assert.deepEqual(await locationOf(`${uri}&no_verify=1`), OTHER_HOST);
    });

    it("refuses a daemon whose certificate is for another name", async () => {
      await assert.rejects(
        connectTo(uriOf("TLS").replace("127.0.0.1", "localhost")),
        /does not match certificate/,
      );
    });

    it("says when the daemon does not accept the client's certificate, or when there is none", async () => {
      await assert.rejects(connectTo(await withSelfSigned("client")), /did not accept .*clientcert.pem/);
      await assert.rejects(
        connectTo(`qemu+tls://127.0.0.1/system?pkipath=${scratchFolder()}`),
        /cacert.pem.*pkipath/,
      );
    });
  });
});
