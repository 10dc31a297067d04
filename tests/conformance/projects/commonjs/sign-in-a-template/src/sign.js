const { readFileSync } = require("node:fs");

function sign() {
  return readFileSync("templates/sign.txt", "utf8").trim();
}
exports.sign = sign;
