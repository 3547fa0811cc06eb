/** A wait that can never end. */
import { InputError } from "../../../lifecycle/errors";
import { usesIgnition } from "../../../seed";
import type { Inputs } from "../fields";

export function checkWait(inputs: Inputs): void {
  const { waitFor, guestAgent, console } = inputs;
  if (waitFor === "cloud-init" && usesIgnition(inputs)) {
    throw new InputError("waitFor", '"cloud-init" never ends in a guest that Ignition sets up. Use "ssh".');
  }
  if (waitFor === "cloud-init" && guestAgent === false && console === false) {
    throw new InputError(
      "waitFor",
      '"cloud-init" learns of its end from the guest agent or the serial console. Leave out guestAgent: false or console: false.',
    );
  }
}
