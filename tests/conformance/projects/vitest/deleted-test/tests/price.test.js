import { expect, it } from "vitest";
import { price } from "../src/price.js";

it("charges whole hours", () => {
  expect(price(120)).toBe(6);
});
