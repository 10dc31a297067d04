const assert = require("node:assert");
const { dayPass } = require("../src/price.js");

it("sells day passes", () => {
  dayPass(2);
});
