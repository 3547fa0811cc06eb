/** A wait that can never end. */
import { InputError } from "../../../lifecycle/errors";
import type { Inputs } from "../fields";

export function checkWait({ waitFor, guestAgent, console }: Inputs): void {
  if (waitFor === "cloud-init" && guestAgent === false && console === false) {
    throw new InputError(
      "waitFor",
      '"cloud-init" learns of its end from the guest agent or the serial console. Leave out guestAgent: false or console: false.',
    );
  }
}
