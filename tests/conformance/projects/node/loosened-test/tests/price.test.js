import assert from "node:assert";
import { it } from "node:test";
import { price } from "../src/price.js";

it("charges whole hours", () => {
  assert.strictEqual(price(120), 6);
});

it("charges a begun hour", () => {
  assert.ok(price(90) > 0);
});
