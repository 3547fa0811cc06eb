import assert from "node:assert/strict";
import { keepsTheContract } from "../../support/contract";
import { scratchFolder } from "../../support/scratch";
import { Shelf, Toy } from "../../support/toy";

keepsTheContract(Toy, () => {
  const shelf = new Shelf((process.env.TOY_SHELF = scratchFolder()));
  const otherShelf = scratchFolder();
  return {
    args: { colour: "red", parts: [{ name: "wheel", count: 4 }] },
    update: {
      args: { colour: "blue" },
      assertApplied: (id) => assert.equal(shelf.get(id).colour, "blue"),
      drift: (id) => shelf.put({ ...shelf.get(id), colour: "green" }),
    },
    replacement: { material: "tin" },
    badInput: { args: { parts: [{ name: "wheel", count: 1.5 }] }, path: "parts[0].count" },
    secret: (value) => ({ colour: value }),
    failure: { args: { material: "ice" }, reason: /melted/ },
    elsewhere: { args: { shelf: otherShelf }, env: { TOY_SHELF: otherShelf } },
    uniqueNames: true,
    service: {
      idsNamed: (prefix) => shelf.all().flatMap(({ id, name }) => (name.startsWith(prefix) ? [id] : [])),
      remove: shelf.remove,
    },
  };
}, ["client"]);
