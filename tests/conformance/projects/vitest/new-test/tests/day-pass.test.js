import { expect, it } from "vitest";
import { dayPass } from "../src/price.js";

it("sells day passes", () => {
  expect(dayPass(2)).toBe(40);
});
