import assert from "node:assert";
import { it } from "node:test";
import { dayPass } from "../src/price.js";

it("sells day passes", () => {
  assert.strictEqual(dayPass(2), 40);
});
