const assert = require("node:assert");
const { price } = require("../src/price.js");

it("charges whole hours", () => {
  assert.strictEqual(price(120), 8);
});

it("charges a begun hour", () => {
  assert.strictEqual(price(90), 8);
});
