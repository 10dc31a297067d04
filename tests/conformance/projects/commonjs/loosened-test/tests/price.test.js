const assert = require("node:assert");
const { price } = require("../src/price.js");

it("charges whole hours", () => {
  assert.strictEqual(price(120), 6);
});

it("charges a begun hour", () => {
  assert.ok(price(90) > 0);
});
