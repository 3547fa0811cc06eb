import assert from "node:assert/strict";
import { createServer } from "node:net";
import { join } from "node:path";
import { xdr } from "../../../provider/libvirt/rpc";
import { Deframer, encodeHeader, MessageType } from "../../../provider/libvirt/rpc/framing";
import { scratchFolder } from "../../support/scratch";
import { connectTo } from "../../support/virsh";
import { untilEvent } from "../../support/wait";

/** The lab has neither polkit nor SASL, so this stands in for a daemon that asks for one of them. */
async function logInWith(method: number) {
  const answers = {
    66: xdr.encode(xdr.array(xdr.int), [method]),
    7: xdr.encode(xdr.string, "<capabilities><host><uuid>u</uuid></host></capabilities>"),
  };
  const called: number[] = [];
  const server = createServer((socket) => {
    const deframer = new Deframer();
    socket.unref().on("data", (chunk) => {
      for (const call of deframer.push(chunk)) {
        called.push(call.procedure);
        const payload = answers[call.procedure] ?? Buffer.alloc(4);
        socket.write(
          Buffer.concat([encodeHeader({ ...call, type: MessageType.reply }, payload.length), payload]),
        );
      }
    });
  });
  const path = join(scratchFolder(), "sock");
  await untilEvent("the test's server listens", server.listen(path), "listening");
  await connectTo(`qemu:///system?socket=${path}`).finally(() => server.close());
  return called;
}

describe("logging in to libvirt", () => {
  it("authenticates with polkit before it opens the driver", async () => {
    assert.deepEqual((await logInWith(2)).slice(0, 4), [66, 70, 60, 1]);
  });

  it("says what to do about a TCP port on which nothing listens", async () => {
    const server = createServer().listen(0, "127.0.0.1");
    await untilEvent("the test's server listens", server, "listening");
    const { port } = server.address();
    await untilEvent("the test's server has closed", server.close(), "close");
    await assert.rejects(connectTo(`qemu+tcp://127.0.0.1:${port}/system`), /ECONNREFUSED.* use qemu\+ssh:/);
  });

  it("names what to use in place of SASL", async () => {
    await assert.rejects(logInWith(1), /asks for SASL, which is not supported. Use qemu\+ssh/);
  });
});
