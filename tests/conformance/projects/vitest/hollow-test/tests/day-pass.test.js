import { expect, it } from "vitest";
import { dayPass } from "../src/price.js";

it("sells day passes", () => {
  dayPass(2);
});
