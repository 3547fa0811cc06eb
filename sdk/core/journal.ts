import * as pulumi from "@pulumi/pulumi";
import { dropSavedEntries } from "../../provider/lifecycle/journal-files";
import type { StoredState } from "../../provider/lifecycle/state";
import { withoutSecretMarks } from "./secrets";

/** The engine has saved a resource's state by the time that it gives the program its outputs. */
export function dropJournalEntriesOnceSaved(resource: pulumi.Resource): void {
  const { __id, __state } = resource as unknown as {
    __id: pulumi.Output<string>;
    __state: pulumi.Output<object>;
  };
  pulumi.all([__id, __state]).apply(([id, stored]) => {
    // Pulumi's mocks return none.
    if (!stored) return;
    const { place, ...state } = withoutSecretMarks(stored) as StoredState;
    dropSavedEntries({ ...state, id, location: place });
  });
}
