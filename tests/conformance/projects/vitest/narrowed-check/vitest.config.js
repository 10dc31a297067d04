export default { test: { include: ["tests/sign.test.js"] } };
