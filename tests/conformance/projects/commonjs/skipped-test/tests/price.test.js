const assert = require("node:assert");
const { price } = require("../src/price.js");

it("charges whole hours", () => {
  assert.strictEqual(price(120), 6);
});

it.skip("charges a begun hour", () => {
  assert.strictEqual(price(90), 6);
});
