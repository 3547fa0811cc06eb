import { scratchFolder } from "../../support/scratch";
import { Subject } from "../../support/subject";
import { Shelf, Toy } from "../../support/toy";

/** A toy in a stack of its own, and the empty shelf that the environment points at. */
export function freshToy() {
  const shelf = new Shelf((process.env.TOY_SHELF = scratchFolder()));
  return { shelf, toy: new Subject(Toy, "toy"), ids: () => shelf.all().map(({ id }) => id) };
}
