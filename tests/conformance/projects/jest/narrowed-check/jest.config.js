module.exports = { testPathIgnorePatterns: ["price"] };
