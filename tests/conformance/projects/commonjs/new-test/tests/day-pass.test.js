const assert = require("node:assert");
const { dayPass } = require("../src/price.js");

it("sells day passes", () => {
  assert.strictEqual(dayPass(2), 40);
});
