const assert = require("node:assert");
const { price } = require("../src/price.js");

it("charges whole hours", () => {
  assert.strictEqual(price({ minutes: 120 }), 6);
});

it("charges a begun hour", () => {
  assert.strictEqual(price({ minutes: 90 }), 6);
});
