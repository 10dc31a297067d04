function sign() {
  return "Open all day";
}
exports.sign = sign;
